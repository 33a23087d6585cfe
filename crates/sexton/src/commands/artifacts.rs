use std::fs::{self, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use sexton_core::RunId;
use sexton_server::api::artifacts::Artifact;
use sexton_workflow::{inner_path, is_inner_path, is_under};

use crate::client::{Client, ServerArgs};
use crate::exit::WrongUsage;
use crate::output::{Output, count, task_name};
use crate::{local_time, progress};

/// Fetch the files that a run has kept.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sexton artifacts 1042 --list
  sexton artifacts 1042 --to out
  sexton artifacts 1042 receipts/ summary.csv")]
pub struct Args {
    run: RunId,
    /// Only these files, and those in these folders.
    #[arg(value_name = "PATH")]
    paths: Vec<String>,
    /// Only list them.
    #[arg(short, long, conflicts_with_all = ["to", "force"])]
    list: bool,
    /// The folder to put them in.
    #[arg(long, value_name = "DIR", default_value = ".")]
    to: PathBuf,
    /// Replace files that exist.
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    server: ServerArgs,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let (client, run) = (args.server.connect()?, args.run.to_string());
    let mut artifacts: Vec<Artifact> = client.get(&["runs", &run, "artifacts"]).all()?;
    let wanted = args.paths.iter().map(|path| inner_path(path).map_err(WrongUsage));
    let wanted = wanted.collect::<Result<Vec<_>, _>>()?;
    for path in &wanted {
        let exists = artifacts.iter().any(|it| is_under(&it.path, path));
        ensure!(exists, "run {run} has no artifact `{path}`; --list shows those that it has");
    }
    artifacts.retain(|it| wanted.is_empty() || wanted.iter().any(|path| is_under(&it.path, path)));

    if args.list || artifacts.is_empty() {
        let row = |it: &Artifact| {
            [
                it.path.clone(),
                size(it.size),
                task_name(&it.step, it.item),
                local_time::show(it.created_at),
            ]
        };
        let none = format!("Run {run} has no artifacts.");
        output.rows(&artifacts, &none, &["PATH", "SIZE", "STEP", "KEPT"], row)?;
        return Ok(ExitCode::SUCCESS);
    }
    for Artifact { path, .. } in &artifacts {
        ensure!(is_inner_path(path), "the server names a file `{path}`, which is not a plain path");
        let target = args.to.join(path);
        ensure!(
            args.force || target.symlink_metadata().is_err(),
            "{} exists, so nothing was fetched; use --to DIR, or --force",
            target.display()
        );
    }
    let fetched = progress::each("Fetched", &artifacts, |it| fetch(&client, &run, it, &args.to));
    fetched.into_iter().collect::<Result<()>>()?;
    let (files, bytes) = (count(artifacts.len(), "file"), artifacts.iter().map(|it| it.size).sum());
    output.done(
        &artifacts,
        format!("Fetched {files}, {}, into {}", size(bytes), args.to.display()),
    )?;
    Ok(ExitCode::SUCCESS)
}

fn fetch(client: &Client, run: &str, artifact: &Artifact, to: &Path) -> Result<()> {
    let path =
        Vec::from_iter(["runs", run, "artifacts"].into_iter().chain(artifact.path.split('/')));
    let fetched = client.get(&path).response().and_then(|response| {
        Ok(write_file(&to.join(&artifact.path), response, artifact.executable)?)
    });
    fetched.with_context(|| format!("cannot fetch {}", artifact.path))
}

/// Writes a file, and the folders above it. It gets its name only once it is complete.
pub fn write_file(path: &Path, mut content: impl Read, executable: bool) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let permissions = Permissions::from_mode(if executable { 0o777 } else { 0o666 });
    let mut draft = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
    io::copy(&mut content, draft.as_file_mut())?;
    draft.persist(path).map(drop).map_err(|failed| failed.error)
}

fn size(bytes: u64) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.into_iter().find(|(shift, _)| bytes >> shift > 0) {
        Some((shift, unit)) => format!("{:.1} {unit}", bytes as f64 / (1_u64 << shift) as f64),
        None => format!("{bytes} B"),
    }
}
