use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::json;
use sexton_time::{Calendars, Zone};
use sexton_workflow::Named;
use sexton_workflow::crontab::{self, Import, MailTarget, Origin, Remark, UserColumn};

use crate::exit::WrongUsage;
use crate::host;
use crate::load::{self, Source};
use crate::output::{self, Output, count};

/// Turn another scheduler's jobs into workflow files.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  crontab -l | sexton import crontab -")]
pub struct Args {
    #[command(subcommand)]
    from: Scheduler,
}

#[derive(clap::Subcommand)]
enum Scheduler {
    Crontab(CrontabArgs),
}

/// Write a workflow for each entry of a crontab, and list what could not be translated.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  crontab -l | sexton import crontab -\n  \
    sexton import crontab /etc/cron.d/backups --tz Europe/Helsinki --out workflows")]
struct CrontabArgs {
    /// A user's or the system's crontab; `-` is standard input.
    file: PathBuf,
    /// The folder to write to. Nothing is overwritten.
    #[arg(long, short, value_name = "DIR", default_value = "workflows")]
    out: PathBuf,
    /// The time zone that cron ran in [default: this machine's]
    #[arg(long, value_name = "ZONE")]
    tz: Option<Zone>,
    /// Each entry names a user, as in /etc/crontab and /etc/cron.d.
    #[arg(long)]
    system: bool,
    /// No entry names a user.
    #[arg(long, conflicts_with = "system")]
    user: bool,
    /// Start each workflow's name with this [default: a system crontab's own name]
    #[arg(long)]
    prefix: Option<String>,
    /// The project that the workflows join.
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
    /// Show what would be written, and write nothing.
    #[arg(long)]
    dry_run: bool,
}

pub fn run(Args { from: Scheduler::Crontab(args) }: Args, output: Output) -> Result<ExitCode> {
    let source = Source::read(&args.file)?;
    let import =
        crontab::import(&source.text, &origin(&args)?, &load::context("", &Calendars::default()));
    let path = |name: &str| args.out.join(format!("{name}.yaml"));
    if !args.dry_run {
        let files = import.workflows.iter();
        write(files.map(|it| Source { path: path(&it.name), text: it.text.clone() }).collect())?;
    }
    let failed = import.workflows.is_empty() && !import.untranslated.is_empty();
    if output.json {
        let mut report = json!(import);
        for (index, workflow) in import.workflows.iter().enumerate() {
            report["workflows"][index]["file"] = path(&workflow.name).to_string_lossy().into();
        }
        output::json(&report)?;
    } else {
        let rows = import.workflows.iter().map(|it| {
            let file = path(&it.name).display().to_string();
            [it.line.to_string(), file, it.cron.clone(), it.timezone.clone()]
        });
        if !import.workflows.is_empty() {
            output::line(output::table(&["LINE", "FILE", "CRON", "ZONE"], rows) + "\n")?;
        }
        output::note(&summary(&import, args.dry_run));
    }
    Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn origin(args: &CrontabArgs) -> Result<Origin<'_>> {
    let zone = args.tz.clone().or_else(host::zone).ok_or_else(|| {
        WrongUsage("this machine's time zone has no name; say which cron ran in with --tz".into())
    })?;
    let whole = std::path::absolute(&args.file)?;
    let in_cron_d = whole.parent().is_some_and(|folder| folder.ends_with("cron.d"));
    let users = match (args.system, args.user) {
        (true, _) => UserColumn::Present,
        (_, true) => UserColumn::Absent,
        _ if in_cron_d || whole.ends_with("etc/crontab") => UserColumn::Likely,
        _ => UserColumn::Unknown,
    };
    if let Some(project) = &args.project {
        Named::Project.check(project).map_err(|problem| WrongUsage(problem.message))?;
    }
    let own_name = Path::file_stem(&args.file).and_then(|stem| stem.to_str()).filter(|_| in_cron_d);
    Ok(Origin {
        prefix: args.prefix.as_deref().or(own_name),
        zone,
        path: ubuntu_path(),
        project: args.project.as_deref(),
        users,
    })
}

/// The `PATH` that cron passes on, if this machine runs Ubuntu.
fn ubuntu_path() -> Option<String> {
    let setting = |file: &str, start: &str| {
        let text = std::fs::read_to_string(file).ok()?;
        let value = text.lines().rev().find_map(|line| line.trim().strip_prefix(start))?;
        Some(value.trim_matches(['"', '\'']).to_owned())
    };
    let mut kinds =
        ["ID=", "ID_LIKE="].into_iter().filter_map(|key| setting("/etc/os-release", key));
    kinds.any(|kind| kind.contains("ubuntu")).then(|| {
        setting("/etc/environment", "PATH=").unwrap_or_else(|| crontab::UBUNTU_PATH.to_owned())
    })
}

/// Writes the files, or none if any exists with other content. A file with the same content is
/// skipped.
fn write(mut files: Vec<Source>) -> Result<()> {
    files.retain(|file| !std::fs::read(&file.path).is_ok_and(|old| old == file.text.as_bytes()));
    if let Some(taken) = files.iter().find(|file| file.path.symlink_metadata().is_ok()) {
        let path = taken.path.display();
        bail!("{path} exists, so nothing was written; choose another --out or a --prefix");
    }
    files.iter().try_for_each(Source::create)
}

fn summary(import: &Import, dry_run: bool) -> String {
    let list = |title: &str, remarks: &[Remark]| {
        let lines = remarks.iter().map(|it| format!("  line {}: {}\n", it.line, it.message));
        if remarks.is_empty() {
            String::new()
        } else {
            format!("{title}\n{}\n", String::from_iter(lines))
        }
    };
    let mut text = list("Not translated:", &import.untranslated);
    text += &list("Different from cron, or worth a look:", &import.differences);
    for MailTarget { name, to } in &import.targets {
        let (name, to) = (json!(name), json!(to));
        text += &format!(
            "For MAILTO, give the server this target in sexton.toml, with whole addresses:\n  \
             [targets.{name}]\n  kind = \"email\"\n  host = \"localhost\"\n  \
             from = \"sexton@localhost\"\n  to = {to}\n\n"
        );
    }
    let kind = if import.is_system { "a system crontab" } else { "a user's crontab" };
    let verb = if dry_run { "Would write" } else { "Wrote" };
    text += &format!("{verb} {} from {kind}.", count(import.workflows.len(), "workflow"));
    if !dry_run && !import.workflows.is_empty() {
        text += " When you deploy, take the entries out of cron, or they run twice.";
    }
    text
}
