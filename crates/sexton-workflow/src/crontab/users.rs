//! Decides whether the word after an entry's timing is a user, as in a system crontab, or starts
//! the command.

use super::lines::{Line, word};
use crate::problem::quote;

/// Words that are always taken as a user.
const USERS: [&str; 3] = ["root", "nobody", "www-data"];
/// Words that are always taken as a command.
#[rustfmt::skip]
const COMMANDS: &[&str] = &[
    "bash", "bundle", "cat", "cd", "certbot", "chmod", "chown", "chronic", "command", "cp", "curl",
    "date", "docker", "du", "echo", "env", "exec", "export", "find", "flock", "gzip", "if",
    "ionice", "java", "logger", "logrotate", "ls", "mkdir", "mv", "mysqldump", "nice", "nohup",
    "npm", "perl", "pg_dump", "php", "printf", "python", "python3", "rclone", "rm", "rsync", "ruby",
    "run-parts", "scp", "service", "sh", "sleep", "source", "ssh", "sudo", "systemctl", "tar",
    "test", "timeout", "touch", "umask", "wget",
];

/// Whether a crontab's entries name a user, as those of `/etc/crontab` do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UserColumn {
    Present,
    Absent,
    /// The file's path suggests a system crontab.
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

/// Splits the text after the timing into the user, if any, and the command.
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
    // Drop `-n` and `-q`, with which cronie and the BSDs mail or log less.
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

/// Returns the first word, if it could be a user's name followed by a command.
fn possible_user(text: &str) -> Option<&str> {
    let (first, rest) = word(text);
    let second = word(rest).0;
    let is_argument =
        second.starts_with(['-', '>', '<', '|', '&', ';']) || second.starts_with("2>");
    let can_follow = matches!(second, "-n" | "-q") || !(second.is_empty() || is_argument);
    (is_user_name(first) && can_follow).then_some(first)
}

/// Like `possible_user`, but stricter: the second word must look like a program.
pub fn likely_user(text: &str) -> Option<&str> {
    let second = word(word(text).1).0;
    let is_program =
        second.starts_with(['/', '[', '(', '~', '$', '.']) || COMMANDS.contains(&second);
    let is_script_for_node = text.starts_with("node") && second.ends_with("js");
    possible_user(text).filter(|_| is_program && !is_script_for_node)
}
