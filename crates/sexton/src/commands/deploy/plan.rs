//! Compares the files with what the server has, before anything is sent.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use sexton_server::api::previews::{Comparison, SaveEffect};
use sexton_server::api::workflows::WorkflowView;
use sexton_workflow::Listing;

use super::{Action, Args, File, Item, files};
use crate::client::Client;
use crate::commands::workflows::warn_if_watched;
use crate::exit::WrongUsage;

/// What deploying each file would do. It fails if the server would refuse one.
pub fn items(
    client: &Client,
    files: &[File],
    comparisons: Vec<Result<Comparison>>,
    args: &Args,
) -> Result<Vec<Item>> {
    let items = files.iter().zip(comparisons).map(|(file, compared)| item(file, compared, args));
    let mut items = items.collect::<Result<Vec<_>>>()?;
    for (item, changes) in items.iter_mut().zip(files::changes(client, files)?) {
        item.files = changes;
    }
    Ok(items)
}

fn item(file: &File, compared: Result<Comparison>, args: &Args) -> Result<Item> {
    let (File { name, project, .. }, path) = (file, file.source.path.display());
    let compared = compared.with_context(|| format!("nothing was deployed: {name}"))?;
    if let Some(from) = compared.moves_from.filter(|_| !args.may_move) {
        bail!(
            "nothing was deployed, as {path} would move `{name}` from the project `{from}` to `{project}`; if that is meant, add `--move`"
        );
    }
    if compared.changes.is_some() {
        warn_if_watched(name, compared.file.as_deref());
    }
    Ok(Item {
        name: name.clone(),
        file: Some(path.to_string()),
        action: match compared.effect {
            SaveEffect::New => Action::New,
            SaveEffect::Changed => Action::Changed,
            SaveEffect::Unchanged => Action::Unchanged,
        },
        version: compared.version,
        changes: compared.changes,
        changes_window: compared.changes_window,
        files: Vec::new(),
        error: None,
    })
}

/// Returns what `--prune` undeploys: the project's deployed workflows that come neither from these
/// files nor from a watched folder.
pub fn left_out(
    client: &Client,
    project: &str,
    files: &[File],
    paths: &[PathBuf],
) -> Result<Vec<Item>> {
    // The wrong folder must not empty a project.
    if !files.iter().any(|file| file.project == project) {
        bail!(WrongUsage(format!("--prune: none of these files is in the project `{project}`")));
    }
    let mut names: HashSet<_> = files.iter().map(|file| file.name.clone()).collect();
    // A badly damaged file is skipped as not a workflow. Its workflow must not be undeployed for
    // that.
    let sent: HashSet<_> = files.iter().map(|file| &file.source.path).collect();
    let listed = paths.iter().flat_map(|path| Listing::of(path, |_| {})).flat_map(|it| it.files);
    let passed_over = listed.filter(|path| !sent.contains(path));
    names.extend(passed_over.filter_map(|path| Some(path.file_stem()?.to_str()?.to_owned())));
    let mut views: Vec<WorkflowView> =
        client.get(&["workflows"]).query("project", project).all()?;
    views.retain(|it| it.version.is_some() && it.file.is_none() && !names.contains(&it.name));
    let item = |WorkflowView { name, version, .. }| Item {
        name,
        file: None,
        action: Action::Undeployed,
        version,
        changes: None,
        changes_window: false,
        files: Vec::new(),
        error: None,
    };
    Ok(views.into_iter().map(item).collect())
}
