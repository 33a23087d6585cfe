//! Detects likely passwords, since more people can read a workflow's file than could read the
//! crontab.

const NAMES: [&str; 8] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "apikey",
    "credential",
    "authorization",
];
const SHORT_NAMES: [&str; 4] = ["pass", "pwd", "pw", "key"];
/// Webhook URLs that are secrets in themselves: anyone who has one can post to it.
const HOOKS: [&str; 2] = ["hooks.slack.com/services/", "discord.com/api/webhooks/"];

pub fn in_variable(name: &str, value: &str) -> bool {
    (is_secret_name(name) && is_literal(value)) || in_text(value)
}

pub fn in_text(text: &str) -> bool {
    let words: Vec<&str> =
        text.split(|it: char| it.is_whitespace() || "?&;".contains(it)).collect();
    let words: Vec<&str> = words.iter().map(|word| word.trim_matches(['"', '\''])).collect();
    let runs = |program: &str| {
        words.iter().any(|word| word.rsplit('/').next().is_some_and(|it| it.starts_with(program)))
    };
    let (mysql, curl) = (runs("mysql") || runs("mariadb"), runs("curl"));
    let takes_p = runs("sshpass") || runs("mongo");
    let in_word = |word: &&str| {
        let login =
            word.split_once("://").and_then(|(_, rest)| rest.split('/').next()?.rsplit_once('@'));
        login.is_some_and(|(login, _)| has_password(login))
            || word
                .split_once('=')
                .is_some_and(|(name, value)| is_secret_name(name) && is_literal(value))
            || (mysql && word.strip_prefix("-p").is_some_and(is_literal))
            || HOOKS.iter().any(|hook| word.contains(hook))
    };
    let in_pair = |pair: &[&str]| match (pair[0], pair[1]) {
        ("-u" | "--user", login) if curl => has_password(login),
        ("-p", value) => takes_p && is_literal(value),
        ("Bearer" | "Basic", value) => is_literal(value),
        (_, "Bearer" | "Basic") => false,
        (name, value) => {
            (name.starts_with("--") || name.ends_with(':'))
                && is_secret_name(name)
                && is_literal(value)
        }
    };
    words.iter().any(in_word) || words.windows(2).any(in_pair)
}

fn has_password(login: &str) -> bool {
    login.split_once(':').is_some_and(|(_, password)| is_literal(password))
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let last = name.rsplit(['_', '-', '.']).next().unwrap_or_default().trim_end_matches(':');
    let is_pointer = matches!(last, "file" | "path" | "dir" | "command" | "stdin");
    !is_pointer
        && (SHORT_NAMES.contains(&last)
            || last.ends_with("pass")
            || NAMES.iter().any(|it| name.contains(it)))
}

/// Whether `value` is written out, rather than being a variable, a path or the next option.
fn is_literal(value: &str) -> bool {
    let value = value.trim_start_matches(['"', '\'']);
    !value.is_empty() && !value.starts_with(['$', '`', '/', '~', '-'])
}
