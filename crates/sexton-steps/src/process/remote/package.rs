//! What a command is sent: a tar of the run's files, and of `step.sh`, which `keeper.sh` reads.

use std::fmt::Write;
use std::fs::File;
use std::io::{self, BufWriter, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use sexton_workflow::Step;
use tar::{Builder, EntryType, Header};
use walkdir::WalkDir;

use super::super::Processes;
use super::super::artifacts::Wanted;
use super::super::invocation::{self, Invocation};
use super::super::staging::Staging;
use crate::job::Failure;
use crate::offload::blocking;
use crate::runners::keeper;
use crate::{Job, RunnerKind};

/// The command's files, where `step.sh` cannot know the path of the folder that they are in.
const PATHS: [&str; 3] = ["$sx_home/run", "$sx_home/result/output", "$sx_home/result/usage"];

fn quoted(text: &str) -> Result<String, Failure> {
    let nul = || Failure::new("not_started", "an argument or a variable in `env` holds a NUL");
    let quoted = format!("'{}'", text.replace('\'', r"'\''"));
    if text.contains('\0') { Err(nul()) } else { Ok(quoted) }
}

/// The functions that run a step, as shell code.
pub struct Script {
    functions: String,
    /// The step's own script, if that must be a file.
    file: Option<String>,
}

impl Script {
    /// `server_url` is where the command would reach a server.
    pub fn new(
        job: &Job,
        step: &Step,
        artifacts: &[Wanted],
        server_url: Option<String>,
    ) -> Result<Self, Failure> {
        let Invocation { in_shell, words, script, is_python } = Invocation::of(job, step)?;
        let mut env = invocation::variables(job, step)?;
        if !step.models.is_empty() {
            let why = "a step with `models` must reach the server; set the runner's `server_url`";
            let server_url = server_url.ok_or_else(|| Failure::new("runner", why))?;
            env.extend(crate::gateway::variables(job, Some(&server_url))?);
        }
        let mut code = String::new();
        if !job.workflow.files.is_empty() {
            code += "sx_base=$sx_home/run\n";
        }
        let wanted = invocation::working_dir(job, step)?;
        let home = invocation::last(&env, "HOME").map_or(Ok("\"$HOME\"".into()), quoted)?;
        let directory =
            match wanted.strip_prefix('~').filter(|it| matches!(it.get(..1), None | Some("/"))) {
                Some(within) => home + &quoted(within)?,
                None if wanted.starts_with('/') => quoted(&wanted)?,
                None => format!("\"$sx_base\"/{}", quoted(&wanted)?),
            };
        let refuse =
            |why: String| quoted(&why.replace('\n', " ")).map(|why| format!("sx_refuse {why}"));
        let _ = writeln!(code, "sx_step() {{");
        let _ = writeln!(
            code,
            "cd {directory} 2>/dev/null || {}",
            refuse(format!("cannot work in `{wanted}`"))?
        );
        let mut argv = words.iter().map(|word| quoted(word)).collect::<Result<Vec<_>, _>>()?;
        argv.extend(script.map(|_| "\"$sx_home/script\"".into()));
        let _ = writeln!(code, "set -- {}", argv.join(" "));
        if in_shell {
            // Before the step's own `PATH`, which may have no shell.
            code +=
                "if sx_shell=$(command -v bash); then set -- \"$sx_shell\" -eo pipefail \"$@\"\n";
            code += "else set -- \"$(command -v sh)\" -e \"$@\"; fi\n";
        }
        code += "export PYTHONUNBUFFERED=1\n";
        for (name, value) in &env {
            let is_name = name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
            if !is_name
                || name.starts_with(|it: char| it.is_ascii_digit())
                || name.starts_with("sx_")
            {
                let why = format!("a runner cannot set the variable `{name}`; rename it");
                return Err(Failure::new("not_started", why));
            }
            let _ = writeln!(code, "export {name}={}", quoted(value)?);
        }
        let [run_dir, output, usage] = PATHS.map(Path::new);
        for (name, path) in invocation::paths(run_dir, output, usage) {
            let _ = writeln!(code, "export {name}=\"{path}\"");
        }
        if is_python {
            code += "export PYTHONPATH=\"$PWD${PYTHONPATH:+:$PYTHONPATH}\"\n";
        }
        let program = words.first().filter(|_| !in_shell).map_or("sh", String::as_str);
        let missing = refuse(format!("cannot start `{program}`: no such program"))?;
        let _ = writeln!(code, "command -v \"$1\" >/dev/null || {missing}\nexec \"$@\"\n}}");
        code += "sx_collect() {\n:\n";
        for (number, Wanted { entry, in_run_folder, .. }) in artifacts.iter().enumerate() {
            let folder = if *in_run_folder { "\"$sx_home/run\"" } else { &directory };
            let _ =
                writeln!(code, "cd {folder} 2>/dev/null && sx_pack {number} {}", pattern(entry));
        }
        Ok(Self { functions: code + "}\n", file: script.map(Into::into) })
    }
}

/// A shell's pattern for at least the files that an entry of `artifacts` matches.
fn pattern(entry: &str) -> String {
    let escape = |it: char| match it.is_alphanumeric() || "*?[]!-".contains(it) {
        true => it.to_string(),
        false => format!("\\{it}"),
    };
    let parts = entry.split('/').take_while(|part| *part != "**");
    parts.fold(".".into(), |path, part| path + "/" + &String::from_iter(part.chars().map(escape)))
}

impl Processes {
    /// Makes a package, in a file that has no name, as it holds secrets. `limit` is the time that
    /// the command has left.
    pub(super) async fn package(
        &self,
        job: &Job,
        script: Script,
        kind: RunnerKind,
        limit: Option<Duration>,
    ) -> io::Result<File> {
        let files = Arc::new(Staging::new(&self.folders.spools, None)?);
        self.stage_artifacts(job, 0, &files).await?;
        self.stage_bundle(job, &files).await?;
        // The server's own timer comes first, while there is a server.
        let limit = limit.map(|limit| (limit.as_secs() + 2).to_string()).unwrap_or_default();
        let grace = self.grace.as_secs().max(1);
        let step = format!("sx_limit={limit} sx_grace={grace}\n{}", script.functions);
        let mut texts = vec![("step.sh", step), ("result/usage", String::new())];
        texts.extend(script.file.map(|text| ("script", text)));
        texts.extend((kind == RunnerKind::Ssh).then(|| ("keeper.sh", keeper())));
        // It is last, so that a package which is cut short starts nothing.
        texts.push(("ready", String::new()));
        let to = tempfile::tempfile_in(&self.folders.spools)?;
        blocking(move || write_tar(to, files.path(), &texts, kind == RunnerKind::Docker)).await
    }
}

/// Docker unpacks at `/`, and as root, whoever the command runs as.
fn write_tar(
    to: File,
    files: &Path,
    texts: &[(&str, String)],
    is_for_docker: bool,
) -> io::Result<File> {
    let mut tar = Builder::new(BufWriter::new(to));
    let top = Path::new(if is_for_docker { "sexton" } else { "" });
    let mut add = |path: &Path, kind, mode: u32, size, content: &mut dyn Read| {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(if is_for_docker { mode } else { mode & 0o755 });
        header.set_mtime(SystemTime::UNIX_EPOCH.elapsed().map_or(0, |it| it.as_secs()));
        header.set_uid(0);
        header.set_gid(0);
        header.set_size(size);
        tar.append_data(&mut header, top.join(path), content)
    };
    for folder in is_for_docker.then_some("").into_iter().chain(["result"]) {
        add(folder.as_ref(), EntryType::Directory, 0o777, 0, &mut io::empty())?;
    }
    for entry in WalkDir::new(files) {
        let (entry, run) = (entry?, Path::new("run"));
        let path = run.join(entry.path().strip_prefix(files).map_err(io::Error::other)?);
        let meta = entry.metadata()?;
        let mode = if meta.mode() & 0o100 == 0 { 0o666 } else { 0o777 };
        match meta.is_dir() {
            true => add(&path, EntryType::Directory, mode, 0, &mut io::empty())?,
            false => {
                add(&path, EntryType::Regular, mode, meta.len(), &mut File::open(entry.path())?)?
            }
        }
    }
    for (path, text) in texts {
        add(path.as_ref(), EntryType::Regular, 0o666, text.len() as u64, &mut text.as_bytes())?;
    }
    Ok(tar.into_inner()?.into_inner()?)
}
