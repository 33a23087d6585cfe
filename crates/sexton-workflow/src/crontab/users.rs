//! Tells the user that a system crontab names from the start of a command.

use super::lines::{Line, word};
use crate::problem::quote;

/// Names that can only be a user's.
const USERS: [&str; 3] = ["root", "nobody", "www-data"];
/// Names that can only be a command's.
#[rustfmt::skip]
const COMMANDS: &[&str] = &[
    "bash", "bundle", "cat", "cd", "certbot", "chmod", "chown", "chronic", "command", "cp", "curl",
    "date", "docker", "du", "echo", "env", "exec", "export", "find", "flock", "gzip", "if",
    "ionice", "java", "logger", "logrotate", "ls", "mkdir", "mv", "mysqldump", "nice", "nohup",
    "npm", "perl", "pg_dump", "php", "printf", "python", "python3", "rclone", "rm", "rsync", "ruby",
    "run-parts", "scp", "service", "sh", "sleep", "source", "ssh", "sudo", "systemctl", "tar",
    "test", "timeout", "touch", "umask", "wget",
];

/// What is known of whether a crontab's entries name a user, as those of `/etc/crontab` do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UserColumn {
    Present,
    Absent,
    /// The file's place suggests so.
    Likely,
    Unknown,
}

impl UserColumn {
    pub(super) fn is_present(self, lines: &[(usize, Line)]) -> bool {
        let mut rests = lines.iter().filter_map(|(_, line)| match line {
            Line::Entry(entry) => Some(entry.rest),
            _ => None,
        });
        let is_sure = |rest: &str| USERS.contains(&word(rest).0);
        match self {
            Self::Present => true,
            Self::Absent => false,
            Self::Likely => rests.any(|rest| is_sure(rest) || possible_user(rest).is_some()),
            Self::Unknown => rests.any(is_sure),
        }
    }
}

/// The user, if there is one, and the command.
pub fn split(rest: &str, is_system: bool) -> Result<(Option<&str>, &str), String> {
    let (user, command) = match word(rest) {
        (user, "") if is_system && is_user_name(user) => {
            return Err(format!("no command follows the user {}", quote(user)));
        }
        (user, command)
            if is_system && (USERS.contains(&user) || possible_user(rest).is_some()) =>
        {
            (Some(user), command)
        }
        _ => (None, rest),
    };
    // cronie and the BSDs take these to mail or log less.
    Ok(match word(command) {
        ("-n" | "-q", command) => (user, command),
        _ => (user, command),
    })
}

fn is_user_name(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && word.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-.@".contains(letter))
        && ![".sh", ".py", ".php"].iter().any(|ending| word.ends_with(ending))
        && !COMMANDS.contains(&word)
}

/// The first word, if it can be a user's name and what follows can be a command.
fn possible_user(text: &str) -> Option<&str> {
    let (first, rest) = word(text);
    let second = word(rest).0;
    let is_argument =
        second.starts_with(['-', '>', '<', '|', '&', ';']) || second.starts_with("2>");
    let can_follow = matches!(second, "-n" | "-q") || !(second.is_empty() || is_argument);
    (is_user_name(first) && can_follow).then_some(first)
}

/// The first word, if what follows it looks like a whole command.
pub fn likely_user(text: &str) -> Option<&str> {
    let second = word(word(text).1).0;
    let is_program =
        second.starts_with(['/', '[', '(', '~', '$', '.']) || COMMANDS.contains(&second);
    let is_script_for_node = text.starts_with("node") && second.ends_with("js");
    possible_user(text).filter(|_| is_program && !is_script_for_node)
}
