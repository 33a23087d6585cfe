use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use sexton_core::{Cause, RunView, TriggerView};
use sexton_server::api::triggers::{BackfillPlan, BackfillRequest, TriggerDetail};
use sexton_time::{Moment, Zone};
use sexton_workflow::{Cost, Status};

use super::{runs, triggers};
use crate::client::{Client, ServerArgs};
use crate::confirm::Confirm;
use crate::local_time;
use crate::output::{self, Output, count};
use crate::progress::Progress;

const SLOTS_SHOWN: usize = 5;

/// Run a past range of a schedule's slots, in turn.
///
/// It shows its plan and asks first. Times are read in the schedule's zone.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sexton backfill report --from 2026-12-01 --until 2027-01-01 --dry-run
  sexton backfill report morning --from 2026-12-01 --yes --wait
  sexton backfill report morning --cancel")]
pub struct Args {
    workflow: String,
    /// The schedule [default: the workflow's only trigger].
    trigger: Option<String>,
    /// Start here.
    #[arg(long, value_name = "TIME", required_unless_present = "cancel")]
    from: Option<String>,
    /// Stop before this time, or after this long (`7d`) [default: now].
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Start no other workflows through their `after` triggers.
    #[arg(long)]
    no_after: bool,
    /// Execute this `retry: false` step also for the slots that have begun it before.
    #[arg(long, value_name = "STEP")]
    repeat: Vec<String>,
    /// Only show the plan.
    #[arg(long)]
    dry_run: bool,
    /// Wait for the last run, and fail unless all succeed.
    #[arg(long, conflicts_with = "dry_run")]
    wait: bool,
    /// End the backfill that is going on. A run of it that has started finishes.
    #[arg(long, conflicts_with_all = ["from", "until", "dry_run", "wait"])]
    cancel: bool,
    #[command(flatten)]
    confirm: Confirm,
    #[command(flatten)]
    server: ServerArgs,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    let trigger = triggers::find(&client, &args.workflow, args.trigger)?.trigger;
    let path = ["workflows", &trigger.workflow, "triggers", &trigger.id, "backfill", "plan"];
    let (plan_path, path) = (&path[..], &path[..5]);
    let Some(from) = args.from else {
        let detail: TriggerDetail = client.delete(path).send()?;
        output.done(&detail, "Ended the backfill.")?;
        return Ok(ExitCode::SUCCESS);
    };
    let zone = sexton_time::zone(trigger.timezone.as_deref().unwrap_or("UTC"))?;
    let from = local_time::instant(&from, &zone)?;
    let until = args.until.map(|until| local_time::until(&until, from, &zone)).transpose()?;
    let (from, until) = (Moment::Instant(from), until.map(Moment::Instant));
    let request = BackfillRequest { from, until, no_after: args.no_after, repeat: args.repeat };
    let plan: BackfillPlan = client.post(plan_path).json(&request).send()?;
    if args.dry_run {
        output.result(&plan, || describe(&plan, &zone))?;
        return Ok(ExitCode::SUCCESS);
    }
    ensure!(plan.count > 0, "the schedule has no slot in that time");
    output::note(&describe(&plan, &zone));
    args.confirm.ask("Start the backfill?")?;
    let earlier = if args.wait { runs_in(&client, &trigger, &plan)? } else { Vec::new() };
    // Use the plan's end, so that no slot is added while the user decides.
    let request = BackfillRequest { until: Some(Moment::Instant(plan.until)), ..request };
    let detail: TriggerDetail = client.post(path).json(&request).send()?;
    if !args.wait {
        output
            .done(&detail, format!("Began a backfill of {}.", count(plan.count as usize, "run")))?;
        return Ok(ExitCode::SUCCESS);
    }
    let runs = wait(&client, &trigger, &plan, earlier.iter().map(|run| run.id).max())?;
    output.done(&runs, format!("The backfill has ended: {}.", runs::tally(&runs)))?;
    let succeeded = runs.iter().filter(|run| run.status == Status::Succeeded).count();
    Ok(if succeeded as u64 >= plan.count { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn runs_in(client: &Client, trigger: &TriggerView, plan: &BackfillPlan) -> Result<Vec<RunView>> {
    let call = client.get(&["runs"]).query("workflow", &trigger.workflow);
    call.query("trigger", &trigger.id).query("from", plan.from).query("until", plan.until).all()
}

/// Waits for the backfill's runs to end, and returns them. Runs with ids up to `after` existed
/// before it.
fn wait(
    client: &Client,
    trigger: &TriggerView,
    plan: &BackfillPlan,
    after: Option<i64>,
) -> Result<Vec<RunView>> {
    let progress = Progress("Running");
    loop {
        match triggers::find(client, &trigger.workflow, Some(trigger.id.clone()))?.trigger.backfill
        {
            Some(backfill) => progress.show(backfill.begun, backfill.total),
            None => break,
        }
        std::thread::sleep(Duration::from_millis(500));
    }
    let mut runs = runs_in(client, trigger, plan)?;
    runs.retain(|run| run.cause == Cause::Backfill && Some(run.id) > after);
    for run in runs.iter_mut().filter(|run| !run.status.is_ended()) {
        *run = runs::follow(client, run.id, None)?;
    }
    Ok(runs)
}

fn describe(plan: &BackfillPlan, zone: &Zone) -> String {
    let row = |at: &jiff::Timestamp| format!("  {}", local_time::slot(*at, zone));
    let mut lines = vec![format!("The plan has {}.", count(plan.count as usize, "run"))];
    lines.extend(plan.slots.iter().take(SLOTS_SHOWN).map(row));
    if let Some(between) = plan.count.checked_sub(SLOTS_SHOWN as u64 + 1) {
        lines.extend((between > 0).then(|| format!("  and {between} more, and last")));
        lines.extend(plan.last.iter().map(row));
    }
    if plan.succeeded > 0 {
        lines.push(format!("{} of them succeeded before, and would run again.", plan.succeeded));
    }
    lines.extend(plan.once_only.iter().map(|id| {
        format!("Step {id} has `retry: false`. If a slot has begun it, the backfill needs --repeat {id}.")
    }));
    if !plan.starts.is_empty() {
        let names = plan.starts.join(", ");
        lines.push(format!("Each success goes on to start {names}; --no-after leaves them out."));
    }
    let cost = plan.most_cost.and_then(Cost::from_dollars);
    lines.extend(cost.map(|cost| format!("Their budgets allow {cost} in all.")));
    lines.join("\n")
}
