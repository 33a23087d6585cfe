//! Sends a deploy to the server: in one request, unless it is too large for one.

use anyhow::{Result, anyhow};
use sexton_server::api::workflows::{BatchReceipt, BatchWorkflow, DeployBatch};
use sexton_workflow::{Problem, in_waves};

use super::{Action, Args, File, Item, in_requests};
use crate::client::{Client, Refused};
use crate::output::{count, safe};

/// One request.
struct Part {
    batch: DeployBatch,
    /// The position among the items of each save, and then of each undeploy.
    items: Vec<usize>,
}

/// Saves the files, and undeploys the pruned workflows. `items` holds one item for each file,
/// followed by the pruned ones. Each that has not been done gets an `error`.
pub fn all(client: &Client, files: &[File], items: &mut [Item], args: &Args) -> Result<()> {
    let (parts, mut done) = (parts(files, items, args)?, 0);
    for (sent, part) in parts.iter().enumerate() {
        let receipt: BatchReceipt = match client.post(&["deploys"]).json(&part.batch).send() {
            Ok(receipt) => receipt,
            Err(error) => {
                let error = explain(error, part, items, done);
                for position in parts[sent..].iter().flat_map(|part| &part.items) {
                    items[*position].error.get_or_insert_with(|| "the deploy failed".into());
                }
                return Err(error);
            }
        };
        let mut versions = receipt.workflows.into_iter().map(|saved| saved.version);
        for position in &part.items {
            let (item, version) = (&mut items[*position], versions.next().flatten());
            // The same text makes a new version if whoever sends it may do more.
            if item.action == Action::Unchanged && version != item.version {
                item.action = Action::Changed;
            }
            item.version = version;
        }
        done += part.items.len();
    }
    Ok(())
}

/// Fills requests up to the server's limits. No workflow comes before one that it joins.
fn parts(files: &[File], items: &[Item], args: &Args) -> Result<Vec<Part>> {
    let links = |position: &usize| (files[*position].name.clone(), files[*position].joins.clone());
    let saves = in_waves(Vec::from_iter(0..files.len()), links).into_iter().flatten();
    let workflows = saves.chain(files.len()..items.len()).map(|position| {
        let (name, file) = (items[position].name.clone(), files.get(position));
        let source = file.map(|file| file.source.text.clone()).unwrap_or_default();
        (position, BatchWorkflow { name, source, bundle: file.and_then(File::bundle) })
    });
    let part = |workflows: Vec<(usize, BatchWorkflow)>| {
        let mut part = Part {
            batch: DeployBatch { draft: args.draft, may_move: args.may_move, ..Default::default() },
            items: Vec::new(),
        };
        for (position, workflow) in workflows {
            match position < files.len() {
                true => part.batch.workflows.push(workflow),
                false => part.batch.undeploy.push(workflow.name),
            }
            part.items.push(position);
        }
        part
    };
    Ok(in_requests(workflows, DeployBatch::MAX_WORKFLOWS)?.into_iter().map(part).collect())
}

/// Gives each of a refusal's causes to its item, and returns the error for the command as a whole.
fn explain(error: anyhow::Error, part: &Part, items: &mut [Item], done: usize) -> anyhow::Error {
    let mut lines = Vec::new();
    for problem in Refused::of(&error).iter().flat_map(|refusal| &refusal.errors) {
        let (place, path) = problem.path.split_once('.').unwrap_or((&problem.path, ""));
        let index = |list: &str| place.strip_prefix(list)?.strip_suffix(']')?.parse::<usize>().ok();
        let undeploy = || Some(index("undeploy[")? + part.batch.workflows.len());
        if let Some(position) =
            index("workflows[").or_else(undeploy).and_then(|it| part.items.get(it))
        {
            let cause = Problem { path: path.into(), ..problem.clone() }.to_string();
            let item = &mut items[*position];
            lines.push(format!("{}: {}", safe(&item.name), safe(&cause)));
            item.error.get_or_insert(cause);
        }
    }
    let stored = match done {
        0 => "nothing was deployed".to_owned(),
        _ => format!(
            "the deploy needed several requests, and only {} got through",
            count(done, "workflow")
        ),
    };
    let was_refused = Refused::of(&error).is_some_and(|refusal| refusal.status < 500);
    match (&lines[..], done) {
        ([], 0) if !was_refused => error.context("the deploy failed, and deploying again is safe"),
        ([], _) => error.context(stored),
        _ => anyhow!("{stored}: {}", lines.join("; ")),
    }
}
