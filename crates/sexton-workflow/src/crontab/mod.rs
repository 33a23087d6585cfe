//! Turns a crontab into workflows that behave as its entries did under cron.
//!
//! An *entry* is a line with a timing and a command. In a *system crontab*, such as `/etc/crontab`,
//! a user's name stands between the two.
//!
//! - Each entry becomes one workflow, and sees only the variables set above it.
//! - Every generated file is validated with [`read`](crate::read()), and has a name unique in the
//!   import.
//! - No line is dropped silently, and a bad line does not stop the import. A line that cannot be
//!   translated, or is past a limit, goes into [`Import::untranslated`] with the reason.
//! - Where a workflow will differ from cron, or seems to hold a password, [`Import::differences`]
//!   says so.

mod command;
mod lines;
mod passwords;
mod timing;
mod users;

use std::collections::HashSet;

use serde::Serialize;
use serde_json::{Value, json};
use sexton_time::Zone;

use crate::problem::quote;
use crate::yaml::to_yaml;
use crate::{Context, Named, Values, is_template};
use lines::{Entry, Line};
pub use users::UserColumn;

/// The `PATH` that Ubuntu's cron gives to commands, unless `/etc/environment` has been changed.
pub const UBUNTU_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/usr/games:/usr/local/games:/snap/bin";
/// The `PATH` to use when the cron is unknown: other crons' folders, then Ubuntu's, so that a
/// command is found either way.
const ANY_PATH: &str = "/usr/bin:/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin:/usr/games:/usr/local/games:/snap/bin";

/// Where a crontab came from.
pub struct Origin<'a> {
    /// A prefix for the workflows' names.
    pub prefix: Option<&'a str>,
    /// The zone of the machine that ran the crontab.
    pub zone: Zone,
    /// The `PATH` that cron gave to commands there, if known.
    pub path: Option<String>,
    /// The project to put the workflows in.
    pub project: Option<&'a str>,
    pub users: UserColumn,
}

#[derive(Debug, Default, Serialize)]
pub struct Import {
    pub is_system: bool,
    pub workflows: Vec<Imported>,
    /// Lines that became no workflow.
    pub untranslated: Vec<Remark>,
    /// What will differ from cron in the workflows that were made.
    pub differences: Vec<Remark>,
    /// The email targets that the workflows name. They must be created on the server.
    pub targets: Vec<MailTarget>,
}

#[derive(Debug, Serialize)]
pub struct Imported {
    pub line: usize,
    pub name: String,
    pub cron: String,
    pub timezone: String,
    /// The text of the workflow's file.
    pub text: String,
}

#[derive(Debug, Serialize)]
pub struct Remark {
    pub line: usize,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct MailTarget {
    pub name: String,
    pub to: Vec<String>,
}

/// Translates a crontab. Each line ends up as a workflow, a variable, a comment or an untranslated
/// line.
pub fn import(text: &str, origin: &Origin, context: &Context) -> Import {
    const MAX_ENTRIES: usize = 1000;
    let lines = lines::split(text);
    let is_system = origin.users.is_present(&lines);
    // Ubuntu's stock crontab has this phrase above its commented-out `PATH`.
    let is_ubuntu = text.contains("inherit it from the environment");
    let path = origin.path.as_deref().unwrap_or(if is_ubuntu { UBUNTU_PATH } else { ANY_PATH });
    let mut importer = Importer {
        origin,
        context,
        path,
        variables: Values::new(),
        names: HashSet::new(),
        import: Import { is_system, ..Import::default() },
    };
    for (line, content) in lines {
        let done = match content {
            Line::Variable { name, value } => importer.set(line, name, value),
            Line::Entry(_) if importer.names.len() == MAX_ENTRIES => {
                Err(format!("it is past the limit of {MAX_ENTRIES} entries"))
            }
            Line::Entry(entry) => importer.add(line, &entry),
            Line::Unreadable(text) => Err(format!(
                "{} is neither `NAME=value` nor five time fields and a command",
                quote(text)
            )),
        };
        if let Err(message) = done {
            importer.import.untranslated.push(Remark { line, message });
        }
    }
    importer.import
}

struct Importer<'a> {
    origin: &'a Origin<'a>,
    context: &'a Context<'a>,
    /// The `PATH` for entries that have no `PATH=` line above them.
    path: &'a str,
    /// The variables set above the current line.
    variables: Values,
    names: HashSet<String>,
    import: Import,
}

impl Importer<'_> {
    fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).and_then(Value::as_str).filter(|value| !value.is_empty())
    }

    fn note_difference(&mut self, line: usize, message: impl Into<String>) {
        self.import.differences.push(Remark { line, message: message.into() });
    }

    fn set(&mut self, line: usize, name: &str, value: &str) -> Result<(), String> {
        const MAX_VARIABLES: usize = 200;
        if self.variables.len() == MAX_VARIABLES && !self.variables.contains_key(name) {
            return Err(format!("it is past the limit of {MAX_VARIABLES} variables"));
        }
        if matches!(name, "TZ" | "CRON_TZ") && value.split_whitespace().count() > 2 {
            return Err(format!("put `{name}=` on a line of its own, above the entry"));
        }
        self.variables.insert(name.to_owned(), value.into());
        if passwords::in_variable(name, value) {
            let message = format!(
                "{} looks like a password, and is copied into the files of the entries below; keep \
                 it with `sexton secrets set`, and write `{{{{ secrets.NAME }}}}` in its place",
                quote(name)
            );
            self.note_difference(line, message);
        }
        let difference = match name {
            _ if value.is_empty() => return Ok(()),
            "MAILTO" => {
                "mail goes out when a run fails, not whenever it prints; output is in its log"
            }
            "MAILFROM" => "the sender is the email target's `from`",
            "CRON_TZ" => "the entries below use this zone, as in cronie; Debian's cron ignored it",
            "TZ" => "as under cron, `TZ` reaches the commands and does not move their times",
            "PATH" if value.contains('$') => {
                "as under cron, `$` in a value is plain text; write the folders out"
            }
            _ => return Ok(()),
        };
        self.note_difference(line, difference);
        Ok(())
    }

    fn add(&mut self, line: usize, entry: &Entry) -> Result<(), String> {
        let cron = timing::translate(&entry.timing, entry.rest)?;
        let (user, text) = users::split(entry.rest, self.import.is_system)?;
        let shell = self.variable("SHELL").unwrap_or("/bin/sh");
        let script = command::script(text, shell)?;
        let zone = match self.variable("CRON_TZ") {
            Some(name) => sexton_time::zone(name).map_err(|error| format!("CRON_TZ: {error}"))?,
            None => self.origin.zone.clone(),
        };
        let name = self.free_name(&command::program(text));
        let target = self.mail_target();

        let mut policy = json!({ "overlap": "allow", "missed": "skip", "disable_after": 0 });
        if let Some(minutes) = self.variable("RANDOM_DELAY") {
            policy["jitter"] = format!("{minutes}m").into();
        }
        if let Some(target) = &target {
            policy["alert"] = target.name.as_str().into();
        }
        let mut file = format!("# Imported from line {line} of a crontab.\n");
        if let Some(user) = user {
            file += &format!("# Under cron it ran as the user {}.\n", quote(user));
        }
        if let Some(project) = self.origin.project {
            file += &to_yaml(&json!({ "project": project }));
        }
        if !entry.comment.is_empty() {
            file += &to_yaml(&json!({ "description": entry.comment }));
        }
        file += &to_yaml(&json!({ "timezone": zone.name() }));
        file += &format!("\non:\n  schedule:\n    - cron: {}\n\n", Value::from(cron.as_str()));
        file += "# As under cron: runs may overlap, nothing is caught up, and failures never stop it.\n";
        file += &to_yaml(&json!({ "policy": policy }));
        file += "\n";
        file += &to_yaml(&json!({ "steps": [{
            "id": "job",
            "run": script,
            "shell": if shell.contains(' ') { json!([shell, "-c"]) } else { json!(format!("{shell} -c")) },
            "working_dir": literal(self.variable("HOME").unwrap_or("~")),
            "env": self.environment(shell),
        }] }));
        crate::read(&file, &Context { name: &name, ..*self.context })
            .map_err(|problems| problems[0].message.clone())?;

        self.remark_on(line, entry, user, text);
        self.import.targets.extend(target.filter(|target| !self.import.targets.contains(target)));
        self.names.insert(name.clone());
        let timezone = zone.name().to_owned();
        self.import.workflows.push(Imported { line, name, cron, timezone, text: file });
        Ok(())
    }

    /// Notes what the user should look at in an entry that became a workflow.
    fn remark_on(&mut self, line: usize, entry: &Entry, user: Option<&str>, text: &str) {
        match (user, users::likely_user(text)) {
            (Some(user), _) => {
                self.note_difference(
                    line,
                    format!("it runs as the server's user, not as {}", quote(user)),
                );
            }
            _ if self.import.is_system => {
                self.note_difference(
                    line,
                    "it names no user, so as part of a system crontab it never ran",
                );
            }
            (_, Some(word)) if self.origin.users != UserColumn::Absent => {
                let advice = "is taken as the command; if it is a user, import again with --system";
                self.note_difference(line, format!("{} {advice}", quote(word)));
            }
            _ => {}
        }
        if command::has_bare_percent(text) {
            let message = "an unescaped `%` ends the command, and the rest is its standard input, as \
                           under cron; if that was not meant, write `\\%` and import again";
            self.note_difference(line, message);
        }
        if passwords::in_text(text) || passwords::in_text(&entry.comment) {
            let message = "it seems to hold a password, which is copied into the file; keep it with \
                           `sexton secrets set`, and pass it in `env` as `{{ secrets.NAME }}`";
            self.note_difference(line, message);
        }
    }

    /// Returns a step's `env`: cron's `SHELL` and `PATH`, overridden by the crontab's own
    /// variables.
    fn environment(&self, shell: &str) -> Values {
        const CRON_ONLY: [&str; 4] = ["CRON_TZ", "MAILFROM", "MAILTO", "RANDOM_DELAY"];
        let own = self.variables.iter().filter(|(name, _)| !CRON_ONLY.contains(&name.as_str()));
        let own = own.filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)));
        let all = [("SHELL", shell), ("PATH", self.path)].into_iter().chain(own);
        all.map(|(name, value)| (name.to_owned(), literal(value).into())).collect()
    }

    fn mail_target(&self) -> Option<MailTarget> {
        let list = self.variable("MAILTO")?;
        let to = list.split([',', ' ']).filter(|address| !address.is_empty()).map(str::to_owned);
        Some(MailTarget { name: slug(&format!("mail-{list}")), to: to.collect() })
    }

    fn free_name(&self, program: &str) -> String {
        let (prefix, program) = (slug(self.origin.prefix.unwrap_or_default()), slug(program));
        let base = match program.as_str() {
            "" if prefix.is_empty() => "job".to_owned(),
            _ if program.starts_with(&prefix) => program,
            _ => slug(&format!("{prefix}-{program}")),
        };
        let mut numbered = (2..).map(|number| format!("{base}-{number}"));
        match self.names.contains(&base) {
            true => numbered.find(|name| !self.names.contains(name)).unwrap_or_default(),
            false => base,
        }
    }
}

/// Makes a name of lower-case words joined by `-`, short enough to take a numeric suffix.
fn slug(text: &str) -> String {
    use unicode_normalization::UnicodeNormalization;
    let text: String = text.to_lowercase().nfc().take(Named::MAX_CHARS - 10).collect();
    let words = text.split(|letter: char| !letter.is_alphanumeric());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}

/// Escapes text so that, as a template, it renders unchanged.
fn literal(text: &str) -> String {
    if is_template(text) { text.replace('{', "{{ '{' }}") } else { text.to_owned() }
}
