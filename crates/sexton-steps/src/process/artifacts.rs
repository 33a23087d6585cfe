//! Keeps the files that a step lists under `artifacts`, once its process has ended.
//!
//! A file that is not allowed fails the step, and the other files are still kept. A step that is
//! being stopped has a short while for this.

use std::collections::HashMap;
use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use sexton_net::Mask;
use sexton_workflow::{Selection, Step, inner_path, is_inner_path};
use tokio_util::sync::CancellationToken;

use super::Processes;
use super::access::open_as;
use super::run_folder::RunFolder;
use crate::confine::Bounds;
use crate::job::Failure;
use crate::offload::blocking;
use crate::supervisor::protocol::User;
use crate::{Job, Link, NewArtifact, Stream};

const REASON: &str = "artifacts";
const MAX_BYTES: u64 = 1 << 30;
/// For one execution.
const MAX_FILES: usize = 10_000;
/// Longer than a tick of the clock that file systems take their times from.
const CLOCK_TICK: Duration = Duration::from_millis(20);

/// An entry of `artifacts`, rendered.
#[derive(Clone)]
pub struct Wanted {
    pub folder: PathBuf,
    pub entry: String,
    /// Whether `folder` is the run's, and not where the command works.
    pub in_run_folder: bool,
    /// What goes before a file's path, to make it relative to the folder that the run works in.
    prefix: String,
}

impl Wanted {
    /// Renders a step's entries. `directory` is where its process works.
    pub fn all(
        job: &Job,
        step: &Step,
        directory: &Path,
        run_dir: &Path,
    ) -> Result<Vec<Self>, Failure> {
        let render = |template: &String| {
            let in_run_folder = Step::in_run_folder(template).is_some();
            let (folder, template) = match Step::in_run_folder(template) {
                Some(rest) => (run_dir, rest),
                None => (directory, template.as_str()),
            };
            let entry = inner_path(&job.scope.text(template)?);
            let entry =
                entry.map_err(|why| Failure::new(REASON, format!("in `artifacts`, {why}")))?;
            let within = |base| folder.strip_prefix(base).ok()?.to_str();
            let prefix = within(run_dir).or_else(|| within(job.folder.as_deref()?));
            let prefix = prefix.filter(|it| is_inner_path(it)).map(|it| format!("{it}/"));
            Ok(Self {
                folder: folder.into(),
                entry,
                in_run_folder,
                prefix: prefix.unwrap_or_default(),
            })
        };
        step.artifacts.iter().map(render).collect()
    }
}

/// The files that a run has kept from this node, so that one that has not changed is not stored
/// again. A path's lock also keeps an older copy from being stored after a newer one.
#[derive(Default)]
pub struct Kept(Mutex<HashMap<String, Arc<tokio::sync::Mutex<Option<Stamp>>>>>);

impl Kept {
    /// Whether a file has been kept as it is now. It blocks.
    fn has(&self, path: &str, real: &Path) -> bool {
        let Some(last) = self.0.lock().get(path).cloned() else { return false };
        let now = real.metadata().ok().and_then(|meta| Stamp::of(&meta));
        now.is_some() && last.try_lock().is_ok_and(|last| *last == now)
    }
}

#[derive(PartialEq)]
struct Stamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl Stamp {
    /// `None` for a file that is so new that a further change might not show in its time.
    fn of(meta: &Metadata) -> Option<Self> {
        let age = SystemTime::now().duration_since(meta.modified().ok()?).ok()?;
        let changed = (meta.ctime(), meta.ctime_nsec());
        (age > CLOCK_TICK).then_some(Self { inode: meta.ino(), size: meta.len(), changed })
    }
}

/// The keeping of one execution's artifacts.
pub struct Keeping<'a> {
    pub processes: &'a Processes,
    pub folder: &'a Arc<RunFolder>,
    pub job: &'a Job,
    pub step: &'a Step,
    pub link: &'a dyn Link,
    pub mask: &'a Mask,
    pub user: Option<User>,
    pub bounds: Arc<Bounds>,
}

impl Keeping<'_> {
    /// Logs any failure too, as the step may have one of its own to report.
    pub async fn keep(self, wanted: Vec<Wanted>, stop: &CancellationToken) -> Result<(), Failure> {
        let out_of_time = async {
            stop.cancelled().await;
            tokio::time::sleep(self.processes.grace).await;
        };
        let problem = tokio::select! {
            kept = self.keep_all(wanted) => kept.unwrap_or_else(|error| Some(error.to_string())),
            () = out_of_time => Some("the step was stopped first".into()),
        };
        let Some(problem) = problem else { return Ok(()) };
        let message = format!("cannot keep all its artifacts: {problem}");
        self.log(&message);
        Err(Failure::new(REASON, message))
    }

    fn log(&self, line: &str) {
        self.link.log(Stream::System, self.mask.text(line) + "\n");
    }

    /// Returns the first problem with a file. An error of the storage ends the work at once.
    async fn keep_all(&self, wanted: Vec<Wanted>) -> io::Result<Option<String>> {
        let (mut problem, mut room) = (None, MAX_FILES);
        for wanted in wanted {
            let Wanted { folder, entry, prefix, .. } = wanted.clone();
            let (shared, bounds) = (self.folder.clone(), self.bounds.clone());
            let (matched, found) = blocking(move || {
                let mut found = match bounds.require(&folder) {
                    Ok(()) => Selection::of(&folder, &entry, room),
                    Err(why) => Selection { problem: Some(why), ..Selection::default() },
                };
                found.files.retain(|_, real| bounds.allow(real));
                let matched = found.files.len();
                // The items of a step often share a pattern, so this must be cheap.
                found.files.retain(|name, real| !shared.kept.has(&format!("{prefix}{name}"), real));
                Ok((matched, found))
            })
            .await?;
            if found.has_more {
                let why = format!("there are more than {MAX_FILES} files; keep an archive of them");
                problem.get_or_insert(why);
            } else if matched == 0 && found.problem.is_none() {
                self.log(&format!("no file matches `{}` in `artifacts`", wanted.entry));
            }
            room -= matched;
            problem = problem.or(found.problem);
            for (name, real) in found.files {
                let path = self.mask.text(&format!("{}{name}", wanted.prefix));
                let refusal = self.keep_file(&path, real.clone()).await?;
                if refusal.is_none() && self.step.placement.is_some() {
                    self.processes.share(self.job, self.link, real, path.clone()).await?;
                }
                problem = problem.or(refusal.map(|why| format!("`{path}`: {why}")));
            }
        }
        Ok(problem)
    }

    /// Returns why the file was not kept, if that is the file's fault.
    async fn keep_file(&self, path: &str, real: PathBuf) -> io::Result<Option<String>> {
        let last = self.folder.kept.0.lock().entry(path.into()).or_default().clone();
        let mut last = last.lock().await;
        let (user, bounds) = (self.user.clone(), self.bounds.clone());
        let open =
            move || open_as(user.as_ref(), &real).and_then(|it| bounds.check(&it.0).map(|()| it));
        let (file, meta) = match blocking(open).await {
            Ok(opened) => opened,
            // A step that runs at the same time has removed it.
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(error) => return Ok(Some(error.to_string())),
        };
        let (size, stamp) = (meta.len(), Stamp::of(&meta));
        if size > MAX_BYTES {
            return Ok(Some(format!(
                "it has {size} bytes, and the limit is {} GiB",
                MAX_BYTES >> 30
            )));
        }
        if let Some(storage) = &self.processes.storage
            && (stamp.is_none() || stamp != *last)
        {
            let (run, step, path) = (self.job.scope.run.id, self.step.id.clone(), path.into());
            let item = self.job.scope.item.as_ref().map(|item| item.index);
            let executable = meta.mode() & 0o100 != 0;
            storage.keep(NewArtifact { run, step, item, path, executable, file, size }).await?;
            *last = stamp;
        }
        Ok(None)
    }
}
