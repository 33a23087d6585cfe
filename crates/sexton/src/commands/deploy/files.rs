//! Sends what workflows list under `files`, and says how that has changed.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;

use anyhow::{Context, Result, ensure};
use sexton_server::api::bundles::{BundleReceipt, ContentReceipt};
use sexton_workflow::{Bundle, BundleFile, FileChange};

use super::{CHANGES_SHOWN, File};
use crate::client::Client;
use crate::output::{count, safe};
use crate::progress;

/// For each workflow, how the files here differ from those that they replace.
pub fn changes(client: &Client, files: &[File]) -> Result<Vec<Vec<FileChange>>> {
    let changed = files.iter().filter(|file| file.changes_bundle());
    let ids = BTreeSet::from_iter(changed.filter_map(|file| file.replaced_bundle.as_deref()));
    let ids = Vec::from_iter(ids);
    let get = |id: &&str| client.get(&["bundles", id]).send::<Bundle>();
    let stored = progress::each("Compared", &ids, get).into_iter().collect::<Result<Vec<_>>>()?;
    let stored: HashMap<&str, Bundle> = ids.into_iter().zip(stored).collect();
    let changes = files.iter().map(|file| {
        if !file.changes_bundle() {
            return Vec::new();
        }
        let before = file.replaced_bundle.as_deref().and_then(|id| stored.get(id));
        FileChange::between(before, file.listed.as_ref().map(|local| &local.bundle))
    });
    Ok(changes.collect())
}

pub fn draw(changes: &[FileChange]) -> Vec<String> {
    let line = |FileChange { path, action }: &FileChange| format!("  {}: {action}", safe(path));
    let more = changes.len().checked_sub(CHANGES_SHOWN).filter(|more| *more > 0);
    let more = more.map(|more| format!("  … and {}", count(more, "other file")));
    changes.iter().take(CHANGES_SHOWN).map(line).chain(more).collect()
}

/// Has the server store the bundles that have changed. Only the contents that it lacks are sent.
pub fn send(client: &Client, files: &[File]) -> Result<()> {
    let mut seen = HashSet::new();
    let changed = files.iter().filter(|file| file.changes_bundle() && seen.insert(file.bundle()));
    let mut pending = Vec::from_iter(changed.filter_map(|file| file.listed.as_ref()));
    // A content that the server had may have been pruned while the others were sent.
    for round in 0.. {
        let receipts = progress::each("Listed", &pending, |local| {
            client.post(&["bundles"]).json(&local.bundle).send::<BundleReceipt>()
        });
        let receipts = receipts.into_iter().collect::<Result<Vec<_>>>()?;
        let lacking = pending.into_iter().zip(&receipts).filter(|(_, it)| !it.missing.is_empty());
        pending = lacking.map(|(local, _)| local).collect();
        if pending.is_empty() {
            break;
        }
        ensure!(round < 3, "the server does not keep the files that it is sent");
        let mut missing: HashSet<_> = receipts.into_iter().flat_map(|it| it.missing).collect();
        let listed = pending.iter().flat_map(|it| it.bundle.files.iter().zip(&it.sources));
        let listed = Vec::from_iter(listed.filter(|(file, _)| missing.remove(&file.sha256)));
        let sent = progress::each("Sent", &listed, |(file, source)| {
            let sent = fs::File::open(source).map_err(Into::into);
            let sent = sent.and_then(|opened| send_file(client, file, opened));
            sent.with_context(|| format!("cannot send {}", source.display()))
        });
        sent.into_iter().collect::<Result<()>>()?;
    }
    Ok(())
}

fn send_file(client: &Client, file: &BundleFile, opened: fs::File) -> Result<()> {
    let receipt: ContentReceipt = client.post(&["contents"]).file(opened).send()?;
    ensure!(receipt.sha256 == file.sha256, "it has changed since it was checked");
    Ok(())
}
