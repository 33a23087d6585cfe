//! Has the server check the files, as only it knows its calendars and limits, and compare them with
//! what it has.

use anyhow::{Context, Result};
use sexton_server::api::previews::{
    BatchPreview, Comparison, PreviewBatch, PreviewText, TextCheck, TextPreview,
};

use super::{Args, File, in_requests};
use crate::client::{Client, Refused};
use crate::findings::{Findings, WorkflowFile};
use crate::load::Source;
use crate::output::Output;
use crate::progress;

/// Returns the files with no errors and, for each, what the server would do with it or its refusal.
pub fn all(
    client: &Client,
    args: &Args,
    output: Output,
    findings: &mut Findings,
) -> Result<(Vec<File>, Vec<Result<Comparison>>)> {
    let sources = findings.read(&args.paths)?;
    let listed = Vec::from_iter(sources.iter().map(Source::checked_files));
    let texts = sources.iter().zip(&listed).map(|(source, listed)| PreviewText {
        name: None,
        default_name: Some(source.stem()),
        source: source.text.clone(),
        bundle: listed.as_ref().ok().and_then(|(local, _)| Some(local.as_ref()?.bundle.id())),
    });
    // Only the JSON has the upcoming runs.
    let batch = |workflows| PreviewBatch { workflows, draft: args.draft, upcoming: output.json };
    let batches = in_requests(texts, PreviewBatch::MAX_WORKFLOWS)?.into_iter().map(batch);
    let replies = progress::each("Checked part", &Vec::from_iter(batches), |batch| {
        client.post(&["preview", "deploys"]).json(batch).send::<BatchPreview>()
    });
    let replies = replies.into_iter().collect::<Result<Vec<_>>>()?;
    let previews = replies.into_iter().flat_map(|reply| reply.workflows);

    let (mut files, mut comparisons) = (Vec::new(), Vec::new());
    for ((source, listed), preview) in sources.into_iter().zip(listed).zip(previews) {
        let TextPreview { check, unknown_joins, refusal, comparison } = preview;
        let TextCheck { errors, warnings, name, project, follows, joins, calls } = check;
        findings.fail(&source, &errors);
        findings.warn(&source, &warnings);
        let Some((name, project)) = name.zip(project) else { continue };
        files.push(File {
            listed: findings.keep_files(&source, listed)?,
            replaced_bundle: comparison.as_ref().and_then(|it| it.replaced_bundle.clone()),
            source,
            name,
            project,
            follows,
            joins,
            unknown_joins,
            calls,
        });
        comparisons.push(match refusal {
            Some(refusal) => Err(Refused(refusal).into()),
            None => comparison.context("the server has not compared it"),
        });
    }
    check_together(client, &files, findings)?;
    Ok((files, comparisons))
}

fn check_together(client: &Client, files: &[File], findings: &mut Findings) -> Result<()> {
    let workflows = files.iter().map(|file| WorkflowFile {
        source: &file.source,
        name: &file.name,
        follows: file.follows.iter().map(String::as_str).collect(),
        // Those that the server has need no further look.
        joins: file.unknown_joins.iter().map(String::as_str).collect(),
        calls: file.calls.iter().map(String::as_str).collect(),
    });
    let workflows = Vec::from_iter(workflows);
    findings.check_together(&workflows);
    if !findings.fails(false) {
        findings.check_joins(&workflows, Some(client))?;
    }
    Ok(())
}
