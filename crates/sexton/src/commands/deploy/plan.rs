//! Compares the files with what the server has, before anything is sent.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, bail};
use sexton_server::api::workflows::{self as api, WorkflowDetail, WorkflowView};
use sexton_workflow::Listing;

use super::{Action, Args, File, Item, files, preview};
use crate::client::Client;
use crate::commands::workflows::warn_if_watched;
use crate::exit::WrongUsage;
use crate::load::Source;

/// What deploying this file would do.
pub fn item(client: &Client, file: &File, args: &Args) -> Result<Item> {
    let (File { source, name, project, .. }, bundle, draft) = (file, file.bundle(), args.draft);
    let stored: Option<WorkflowDetail> = client.get(&["workflows", name]).find()?;
    let from = stored.as_ref().map(|stored| &stored.workflow.project);
    if let Some(from) = from.filter(|from| *from != project && !args.may_move) {
        bail!(
            "nothing was deployed, as {} would move `{name}` from the project `{from}` to `{project}`; if that is meant, add `--move`",
            source.path.display()
        );
    }
    let version = stored.as_ref().and_then(|stored| stored.workflow.version);
    let main = |version: u32| {
        client.get(&["workflows", name, "versions", &version.to_string()]).send::<api::Source>()
    };
    let action = match (&stored, version) {
        (None, _) => Action::New,
        (Some(stored), _) if stored.bundle != bundle => Action::Changed,
        // The stored draft includes the live run window. A file may leave that out, so the next arm
        // compares the file with the main version too.
        (Some(stored), _) if stored.source == source.text => {
            if draft || !stored.workflow.draft_differs {
                Action::Unchanged
            } else {
                Action::Changed
            }
        }
        (Some(stored), Some(version)) if !stored.workflow.draft_differs && !sets_window(source) => {
            if main(version)?.source == source.text {
                Action::Unchanged
            } else {
                Action::Changed
            }
        }
        _ => Action::Changed,
    };
    let previews = !draft && action != Action::Unchanged;
    stored.iter().filter(|_| previews).for_each(|stored| warn_if_watched(&stored.workflow));
    let preview = || source.send(preview(client, name).query("bundle", &bundle));
    let changes = previews.then(preview).transpose()?;
    // A deploy replaces the main version's files, which a draft may have changed already.
    let before = match &stored {
        Some(stored) if draft || !stored.workflow.draft_differs => stored.bundle.clone(),
        _ => version.map(main).transpose()?.and_then(|main| main.bundle),
    };
    let files = match before == bundle {
        true => Vec::new(),
        false => files::changes(client, before.as_deref(), file.listed.as_ref())?,
    };
    let changes_window =
        stored.is_some_and(|stored| stored.run_window != file.run_window) && sets_window(source);
    let file = Some(source.path.display().to_string());
    Ok(Item {
        name: name.clone(),
        file,
        action,
        version,
        changes,
        changes_window,
        files,
        error: None,
    })
}

fn sets_window(source: &Source) -> bool {
    let read =
        sexton_workflow::yaml::read(&source.text, |root| Some(root.child("run_window").is_some()));
    read.is_ok_and(|(sets, _)| sets)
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
