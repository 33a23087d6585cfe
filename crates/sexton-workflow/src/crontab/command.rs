//! An entry's command: undoes cron's escapes, and picks a name for the workflow.

use crate::problem::quote;

/// Returns the script that cron would give the shell. The first unescaped `%` starts standard
/// input, which becomes a here-document, and each later `%` is a newline.
pub fn script(text: &str, shell: &str) -> Result<String, String> {
    let (mut command, mut input) = (String::new(), None::<String>);
    let mut letters = text.chars();
    while let Some(letter) = letters.next() {
        let escaped = if letter == '\\' { letters.next() } else { None };
        match (letter, escaped, &mut input) {
            ('%', _, None) => input = Some(String::new()),
            ('%', _, Some(input)) => input.push('\n'),
            (_, Some('%'), input) => input.as_mut().unwrap_or(&mut command).push('%'),
            // Debian's cron turns two backslashes in the command into one.
            (_, Some('\\'), None) => command.push('\\'),
            (_, _, input) => {
                input.as_mut().unwrap_or(&mut command).extend([letter].into_iter().chain(escaped));
            }
        }
    }
    let Some(input) = input.filter(|input| !input.is_empty()) else { return Ok(command) };
    if !matches!(base_name(shell), "sh" | "ash" | "bash" | "dash" | "ksh" | "zsh") {
        return Err(format!("`%` begins standard input, which {} cannot be given", quote(shell)));
    }
    let mut end = "INPUT".to_owned();
    while input.lines().any(|line| line == end) {
        end.push('_');
    }
    let input = input.strip_suffix('\n').unwrap_or(&input);
    Ok(format!("exec <<'{end}'\n{input}\n{end}\n{}\n", command.trim_end()))
}

pub fn has_bare_percent(text: &str) -> bool {
    text.replace(r"\\", "").replace(r"\%", "").contains('%')
}

/// Returns the name of the program that does the entry's real work, skipping setup commands,
/// wrappers and interpreters.
pub fn program(text: &str) -> String {
    const SETUP_COMMANDS: &[&str] = &[
        "[", "[[", ".", "cd", "command", "elif", "exit", "export", "fi", "if", "sleep", "source",
        "test", "true", "umask",
    ];
    const WRAPPERS: &[&str] = &[
        "bash", "chronic", "else", "env", "exec", "flock", "ionice", "nice", "node", "nohup",
        "perl", "php", "python", "python3", "ruby", "sh", "sudo", "then", "timeout",
    ];
    let parts = text.split([';', '|']).flat_map(|part| part.split("&&"));
    let mut found = parts.filter_map(|part| {
        let words = part.split_whitespace().take_while(|word| !word.contains("$("));
        let mut words = words.map(|word| word.trim_matches(['(', ')', '{', '}', '"', '\'']));
        let word = words.find(|word| {
            let is_option = word.starts_with('-') || word.contains('=') || word.ends_with(".lock");
            let is_wrapper = WRAPPERS.contains(&base_name(word));
            !is_option
                && !is_wrapper
                && word.contains(|c: char| c.is_alphabetic() || "[.".contains(c))
        });
        word.filter(|word| !SETUP_COMMANDS.contains(word))
    });
    let name = base_name(found.next().unwrap_or_default());
    name.rsplit_once('.').map_or(name, |(stem, _)| stem).to_owned()
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
