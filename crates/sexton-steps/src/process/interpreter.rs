//! Chooses the interpreter for a script.

const BOURNE_SHELLS: [&str; 6] = ["ash", "bash", "dash", "ksh", "sh", "zsh"];

/// Returns the program and arguments of the script's `#!` line, else the step's `shell`. The line
/// is ignored if it names a Bourne shell, or if `shell` is another kind of program, such as
/// `python3`.
pub fn of<'s>(script: &'s str, shell: &'s [String]) -> Vec<&'s str> {
    let shell: Vec<&str> = shell.iter().map(String::as_str).collect();
    let line = script.trim_start().lines().next().and_then(|line| line.strip_prefix("#!"));
    let named: Vec<&str> = line.unwrap_or_default().split_whitespace().collect();
    let is_bourne = |words: &[&str]| programs(words).any(|name| BOURNE_SHELLS.contains(&name));
    let is_path = named.first().is_some_and(|program| program.contains('/'));
    // In `[docker, exec, -i, app, sh]` the shell is not this machine's.
    let is_plain = shell.is_empty() || is_bourne(&shell[..1]);
    if is_path && is_plain && !is_bourne(&named) { named } else { shell }
}

/// Whether the interpreter is Python, directly or through `env`, `uv` and the like.
pub fn is_python(interpreter: &[&str]) -> bool {
    programs(interpreter)
        .any(|name| name.starts_with("python") || name.starts_with("pypy") || name == "uv")
}

fn programs<'w>(words: &[&'w str]) -> impl Iterator<Item = &'w str> {
    words.iter().filter_map(|word| word.rsplit('/').next())
}
