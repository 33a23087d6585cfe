use std::process::ExitCode;

use anyhow::Result;
use sexton_core::RunId;
use sexton_server::api::List;
use sexton_server::api::runs::CallView;
use sexton_server::api::usage::{Amount, UsageReport, UsageRow};
use sexton_workflow::Cost;

use crate::client::ServerArgs;
use crate::output::{self, Output};

const DIMENSIONS: [&str; 4] = ["day", "project", "workflow", "model"];

/// Add up tokens and cost, by project, workflow, model and day.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sexton usage
  sexton usage --by day,model --project research --from 2027-01-01
  sexton usage --run 12")]
pub struct Args {
    /// What to group by.
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = DIMENSIONS)]
    #[arg(default_value = "project,workflow")]
    by: Vec<String>,
    /// The first day, in UTC [default: the first of the month].
    #[arg(long, value_name = "DATE")]
    from: Option<String>,
    /// The day after the last [default: the first of next month].
    #[arg(long, value_name = "DATE")]
    until: Option<String>,
    /// Only this project.
    #[arg(long)]
    project: Option<String>,
    /// Only this workflow.
    #[arg(long)]
    workflow: Option<String>,
    /// Only this model, as `provider/model`.
    #[arg(long)]
    model: Option<String>,
    /// List the model calls of this run instead, latest first.
    #[arg(long, value_name = "ID")]
    #[arg(conflicts_with_all = ["by", "from", "until", "project", "workflow", "model"])]
    run: Option<RunId>,
    #[command(flatten)]
    server: ServerArgs,
}

pub fn dollars(amount: f64) -> String {
    Cost::from_dollars(amount).map_or_else(|| format!("${amount}"), |cost| cost.to_string())
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    if let Some(run) = args.run {
        let calls: List<CallView> =
            client.get(&["runs", &run.to_string(), "calls"]).first(usize::MAX)?;
        output.result(&calls, || draw_calls(run, &calls.items))?;
        return Ok(ExitCode::SUCCESS);
    }
    let page = |cursor: Option<String>| {
        let call = client.get(&["usage"]).query("by", args.by.join(",")).query("limit", 1000);
        let call = call.query("from", &args.from).query("until", &args.until);
        let call = call.query("project", &args.project).query("workflow", &args.workflow);
        call.query("model", &args.model).query("cursor", cursor).send::<UsageReport>()
    };
    let mut report = page(None)?;
    while report.next.is_some() {
        let UsageReport { items, next, .. } = page(report.next)?;
        report.items.extend(items);
        report.next = next;
    }
    output.result(&report, || draw(&report, &args.by))?;
    Ok(ExitCode::SUCCESS)
}

fn draw(report: &UsageReport, by: &[String]) -> String {
    let last = report.until.yesterday().unwrap_or(report.until);
    let period = format!("from {} to {last} (UTC)", report.from);
    if report.items.is_empty() {
        return format!("Nothing was spent {period}.");
    }
    let cells = |names: Vec<String>, Amount { input_tokens, output_tokens, cost }| {
        names.into_iter().chain([
            input_tokens.to_string(),
            output_tokens.to_string(),
            dollars(cost),
        ])
    };
    let row = |UsageRow { day, project, workflow, model, amount }: &UsageRow| {
        let all = || DIMENSIONS.into_iter().zip([day, project, workflow, model]);
        let name = |wanted: &String| all().find(|(it, _)| it == wanted)?.1.clone();
        cells(by.iter().map(|it| name(it).unwrap_or("(commands)".into())).collect(), *amount)
    };
    let mut total = vec![String::new(); by.len()];
    total[0] = "total".into();
    let header: Vec<_> = by.iter().map(|it| it.to_uppercase()).collect();
    let header = header.iter().map(String::as_str).chain(["TOKENS IN", "TOKENS OUT", "COST"]);
    let rows = report.items.iter().map(row).chain([cells(total, report.total)]);
    format!("Spent {period}:\n{}", output::table(&header.collect::<Vec<_>>(), rows))
}

fn draw_calls(run: RunId, calls: &[CallView]) -> String {
    if calls.is_empty() {
        return format!("Run {run} has made no model calls.");
    }
    let row = |CallView { step, item, model, amount, is_estimate, note, .. }: &CallView| {
        [
            output::task_name(step, *item),
            model.clone(),
            amount.input_tokens.to_string(),
            amount.output_tokens.to_string(),
            format!("{}{}", if *is_estimate { "up to " } else { "" }, dollars(amount.cost)),
            note.clone().unwrap_or_default(),
        ]
    };
    let header = ["STEP", "MODEL", "TOKENS IN", "TOKENS OUT", "COST", "NOTE"];
    output::table(&header, calls.iter().map(row))
}
