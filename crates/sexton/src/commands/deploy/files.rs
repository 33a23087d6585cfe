//! Sends what workflows list under `files`, and says how that has changed.

use std::collections::HashSet;
use std::fs::File;

use anyhow::{Context, Result, ensure};
use sexton_server::api::bundles::{BundleReceipt, ContentReceipt};
use sexton_workflow::{Bundle, BundleFile, FileChange, LocalBundle};

use super::CHANGES_SHOWN;
use crate::client::Client;
use crate::output::{count, safe};
use crate::progress;

/// Compares the bundle that is stored as `before` with the files here.
pub fn changes(
    client: &Client,
    before: Option<&str>,
    now: Option<&LocalBundle>,
) -> Result<Vec<FileChange>> {
    let before = before.map(|id| client.get(&["bundles", id]).send::<Bundle>()).transpose()?;
    Ok(FileChange::between(before.as_ref(), now.map(|local| &local.bundle)))
}

pub fn draw(changes: &[FileChange]) -> Vec<String> {
    let line = |FileChange { path, action }: &FileChange| format!("  {}: {action}", safe(path));
    let more = changes.len().checked_sub(CHANGES_SHOWN).filter(|more| *more > 0);
    let more = more.map(|more| format!("  … and {}", count(more, "other file")));
    changes.iter().take(CHANGES_SHOWN).map(line).chain(more).collect()
}

/// Has the server store these bundles. Only the contents that it lacks are sent.
pub fn send<'a>(client: &Client, bundles: impl Iterator<Item = &'a LocalBundle>) -> Result<()> {
    let mut seen = HashSet::new();
    for local in bundles.filter(|local| seen.insert(local.bundle.id())) {
        // A content that the server had may have been pruned while the others were sent.
        for round in 0.. {
            let receipt: BundleReceipt = client.post(&["bundles"]).json(&local.bundle).send()?;
            let mut missing = HashSet::<_>::from_iter(receipt.missing);
            if missing.is_empty() {
                break;
            }
            ensure!(round < 3, "the server does not keep the files that it is sent");
            let files = local.bundle.files.iter().zip(&local.sources);
            let files = Vec::from_iter(files.filter(|(file, _)| missing.remove(&file.sha256)));
            let sent = progress::each("Sent", &files, |(file, source)| {
                let sent = File::open(source).map_err(Into::into);
                let sent = sent.and_then(|opened| send_file(client, file, opened));
                sent.with_context(|| format!("cannot send {}", source.display()))
            });
            sent.into_iter().collect::<Result<()>>()?;
        }
    }
    Ok(())
}

fn send_file(client: &Client, file: &BundleFile, opened: File) -> Result<()> {
    let receipt: ContentReceipt = client.post(&["contents"]).file(opened).send()?;
    ensure!(receipt.sha256 == file.sha256, "it has changed since it was checked");
    Ok(())
}
