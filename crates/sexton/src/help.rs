//! The top-level help, with the commands in groups.

use std::fmt::Write;

use clap::Command;

/// The titles of the groups, and their commands. A command that is in no group is listed last.
const GROUPS: [(&str, &[&str]); 6] = [
    (
        "Write and try workflows, with no server",
        &["init", "import", "check", "next", "why", "simulate", "run"],
    ),
    (
        "Workflows on a server",
        &["deploy", "undeploy", "rollback", "workflows", "projects", "triggers", "state", "mcp"],
    ),
    (
        "Runs",
        &[
            "submit",
            "run-now",
            "backfill",
            "plan",
            "runs",
            "logs",
            "artifacts",
            "approve",
            "reject",
            "cancel",
            "rerun",
        ],
    ),
    ("Hold runs back", &["pause", "resume", "window", "blackouts", "calendars", "allowances"]),
    (
        "Secrets, variables, models and alerts",
        &["secrets", "vars", "providers", "usage", "targets", "inbox", "messages"],
    ),
    (
        "Operate a server",
        &[
            "serve", "nodes", "runners", "people", "tokens", "whoami", "audit", "backup",
            "restore", "copy",
        ],
    ),
];

pub fn grouped(command: Command) -> Command {
    let styles = command.get_styles();
    let (header, literal) = (styles.get_header(), styles.get_literal());
    let mut rest: Vec<_> = command.get_subcommands().filter(|it| !it.is_hide_set()).collect();
    let width = rest.iter().map(|it| it.get_name().len()).max().unwrap_or(0);
    let mut text = String::new();
    let mut list = |title: &str, commands: Vec<&Command>| {
        let _ = writeln!(text, "{header}{title}:{header:#}");
        for command in commands {
            let about = command.get_about().map(ToString::to_string).unwrap_or_default();
            let _ = writeln!(text, "  {literal}{:width$}{literal:#}  {about}", command.get_name());
        }
        text.push('\n');
    };
    for (title, names) in GROUPS {
        let mut take = |name: &&str| {
            rest.iter().position(|it| it.get_name() == *name).map(|found| rest.remove(found))
        };
        list(title, names.iter().filter_map(&mut take).collect());
    }
    list("More", rest);
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{text}{header}Options:{header:#}\n{{options}}\n\n\
         `sexton COMMAND --help` has examples. SEXTON_URL and SEXTON_TOKEN name a remote server.\n"
    );
    command.help_template(template)
}
