//! Tells the core which files are gone and which are back. The core decides what follows, and does
//! so only if the workflow still comes from that text.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use sexton_core::{Absence, Input, MISSING_FILE_GRACE};

use super::copies::TextId;
use super::disk::Scan;
use super::stamp::Stamp;
use super::{COMMANDS_AT_ONCE, Folder, ask};
use crate::app::App;
use crate::error::Error;

/// A folder that is empty for less than this is probably being replaced, so nobody is told.
const BRIEFLY: Duration = Duration::from_secs(2);

/// A period in which the folder has held no workflow.
pub struct Emptiness {
    since: Instant,
    is_notified: bool,
}

impl Folder {
    /// Tells the core of missing and renamed files. What fails is sent again at the next scan.
    pub(super) async fn report_gone(&mut self) -> Result<(), Error> {
        let files = &mut self.disk.files;
        let present = files.values().filter(|file| file.gone.is_none());
        let defined: BTreeSet<_> =
            present.filter_map(|file| Some(file.deployed.clone()?.0)).collect();
        let absence = if defined.is_empty() { Absence::WithFolder } else { Absence::Removed };
        // A workflow whose file has moved is kept.
        self.renamed.retain(|((name, _), _)| !defined.contains(name));
        files.retain(|_, file| {
            let (Some(gone), Some((name, _))) = (&file.gone, &file.deployed) else { return true };
            let is_over = |(told, at): (_, Instant)| {
                told == Absence::Removed && at.elapsed() > MISSING_FILE_GRACE.unsigned_abs()
            };
            !defined.contains(name) && !gone.told.is_some_and(is_over)
        });
        let mut news: Vec<_> =
            self.renamed.drain(..).map(|(text, path)| (text, path, Absence::Renamed)).collect();
        for (path, file) in &*files {
            if let (Some(gone), Some(text)) = (&file.gone, &file.deployed)
                && gone.told.is_none_or(|(told, _)| told != absence)
            {
                news.push((text.clone(), path.clone(), absence));
            }
        }
        let app = self.app.clone();
        let asked = futures_util::stream::iter(news).map(|(text, path, absence)| {
            let app = app.clone();
            async move { (tell_gone(&app, &text, &path, absence).await, text, path, absence) }
        });
        let mut outcome = Ok(());
        for (result, text, path, absence) in
            asked.buffered(COMMANDS_AT_ONCE).collect::<Vec<_>>().await
        {
            match (result, absence) {
                (Err(error), _) => {
                    self.renamed.extend((absence == Absence::Renamed).then_some((text, path)));
                    outcome = Err(error);
                }
                (Ok(_), Absence::Renamed) => {}
                (Ok(false), _) => drop(self.disk.files.remove(&path)),
                (Ok(true), _) => {
                    let gone = self.disk.files.get_mut(&path).and_then(|file| file.gone.as_mut());
                    gone.into_iter().for_each(|gone| gone.told = Some((absence, Instant::now())));
                }
            }
        }
        outcome
    }

    /// Tells the inbox, once, that the folder has lost all its workflows.
    pub(super) async fn report_empty(&mut self, scan: &Scan) {
        let mut files = self.disk.files.values();
        if files.any(|file| file.gone.is_none() && file.deployed.is_some()) {
            (self.empty, self.had_workflows) = (None, true);
            return;
        }
        let empty =
            self.empty.get_or_insert(Emptiness { since: Instant::now(), is_notified: false });
        if empty.is_notified || !self.had_workflows || scan.quiet_in.is_some() {
            return;
        }
        if !self.is_starting && empty.since.elapsed() < BRIEFLY {
            return self.scan_within(BRIEFLY);
        }
        empty.is_notified = true;
        let what = match &scan.error {
            Some(error) if error.kind() == std::io::ErrorKind::NotFound => "is missing".into(),
            Some(error) => format!("cannot be read: {error}"),
            None => "is empty of workflows".into(),
        };
        let title = format!("The watched folder {} {what}", self.disk.path.display());
        let body = "Nothing has been canceled. A workflow whose file is missing starts no runs until the \
                    file is back; `sexton undeploy` removes one for good.";
        self.notify((String::new(), false), title, body.into()).await;
    }

    /// Overrules another node's report that a file is missing, if that node has lost its whole
    /// folder, or if this node's copy of the file is newer than the report.
    pub(super) async fn contest_missing(&self) -> Result<(), Error> {
        let missing = self.app.read(|db| Ok(db.missing_files()?)).await?.into_iter();
        let missing: HashMap<TextId, _> = missing
            .filter_map(|(name, file)| Some(((name, file.fingerprint), file.missing?)))
            .collect();
        if missing.is_empty() {
            return Ok(());
        }
        for (path, file) in &self.disk.files {
            if let (Some(text), Some(stamp), None) = (&file.deployed, file.stamp, &file.gone)
                && let Some(missing) = missing.get(text)
                && (missing.until.is_none() || stamp.changed_at > missing.since)
                && Stamp::of(path, &file.entries) == Some(stamp)
            {
                tell_back(&self.app, text, path).await?;
            }
        }
        Ok(())
    }

    /// Tells the core that a missing file is back, although invalid, so that its last good version
    /// runs again.
    pub(super) async fn report_back(&mut self, path: &Path) {
        let Some(file) = self.disk.files.get_mut(path) else { return };
        if let (Some(_), Some(text)) = (&file.gone, &file.deployed) {
            match tell_back(&self.app, text, path).await {
                Ok(_) => file.gone = None,
                Err(_) => file.stamp = None,
            }
        }
    }
}

async fn tell_gone(app: &App, text: &TextId, path: &Path, absence: Absence) -> Result<bool, Error> {
    let is_taken = tell(app, text, path, Input::FileGone { fingerprint: text.1, absence }).await?;
    if is_taken {
        tracing::info!(
            workflow = text.0,
            "starts no runs, as {} no longer defines it",
            path.display()
        );
    }
    Ok(is_taken)
}

async fn tell_back(app: &App, text: &TextId, path: &Path) -> Result<bool, Error> {
    tell(app, text, path, Input::FileBack { fingerprint: text.1 }).await
}

/// Sends the core an input about a file. Returns whether the workflow still comes from that text.
async fn tell(app: &App, text: &TextId, path: &Path, input: Input) -> Result<bool, Error> {
    match ask(app, &text.0, path, input).await {
        Ok(()) => Ok(true),
        Err(error) if error.is_unavailable() => Err(error),
        Err(error) => {
            if error.is_server_fault() {
                tracing::warn!(workflow = text.0, "cannot follow {}: {error}", path.display());
            }
            Ok(false)
        }
    }
}
