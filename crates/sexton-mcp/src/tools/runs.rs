//! Listing, reading, starting and repairing runs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Reply, Task, Values, find};
use crate::reply::{self, PAGE, data, items, pick, with};
use crate::{Api, Call};

pub(super) const RUN: &str = "id workflow trigger status reason message date scheduled_for \
    shifted_from count started_at ended_at waits_until rerun_of";
/// The most bytes of one output among many, and of one that is asked for by itself.
const SHORT: usize = 500;
const LONG: usize = reply::TEXT_PAGE;

/// List runs, newest first. Slots that were skipped or missed are among them, with the reason.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListRuns {
    workflow: Option<String>,
    project: Option<String>,
    /// With commas between, as in `failed,timed_out,over_budget,interrupted`, `running,queued`,
    /// `awaiting_approval`, `skipped,missed` or `succeeded`.
    status: Option<String>,
    /// The business date that they are for.
    date: Option<String>,
    /// The earliest time that they were due; in UTC unless it has an offset.
    from: Option<String>,
    until: Option<String>,
    cursor: Option<String>,
}

impl Task for ListRuns {
    async fn run(self, api: &dyn Api) -> Reply {
        let call = Call::get(&["runs"]).query(self).query(json!({ "limit": PAGE }));
        Ok(reply::list(&api.send(call).await?, |run| pick(run, RUN)))
    }
}

/// Read a run: its status and why, its inputs and cost, and each step's status, error and output.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadRun {
    run: i64,
    /// Only this step, with more of its output.
    step: Option<String>,
    cursor: Option<String>,
}

impl Task for ReadRun {
    async fn run(self, api: &dyn Api) -> Reply {
        let (id, from) = (self.run.to_string(), reply::offset(self.cursor.as_deref())?);
        let run = api.send(Call::get(&["runs", &id])).await?;
        let describe = |step: &Value| {
            let last = items(&run["executions"]).iter().rfind(|it| it["step"] == step["id"]);
            let last = last.unwrap_or(&Value::Null);
            let about = pick(last, "message started_at ended_at child omitted_bytes");
            let about = with(about, json!({ "output": data(&last["output"], SHORT) }));
            with(pick(step, "id status executions items wait"), about)
        };
        if let Some(name) = &self.step {
            let step = items(&run["steps"]).iter().find(|it| it["id"] == **name);
            let step = step.ok_or_else(|| format!("run {id} has no step `{name}`"))?;
            let output = find(api, Call::get(&["runs", &id, "steps", name, "output"])).await?;
            return Ok(with(describe(step), json!({ "output": data(&output["output"], LONG) })));
        }
        let (steps, next) = reply::page(&run["steps"], from);
        let more =
            "cause asked_by version attempts cost input_tokens output_tokens parent reruns actions";
        Ok(with(
            pick(&run, &format!("{RUN} {more}")),
            json!({
                "inputs": data(&run["inputs"], 4 * SHORT),
                "payload": data(&run["payload"], 4 * SHORT),
                "steps": Value::from_iter(items(&steps).iter().map(describe)),
                "next": next,
            }),
        ))
    }
}

/// Start a run of the deployed version, or of the draft if there is none. It does not wait for the
/// run to end.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StartRun {
    workflow: String,
    inputs: Option<Values>,
    /// The business date that it is for; by default today.
    date: Option<String>,
    /// A trigger's id, to run with that trigger's inputs and policy instead.
    trigger: Option<String>,
}

impl Task for StartRun {
    async fn run(self, api: &dyn Api) -> Reply {
        let Self { workflow, inputs, date, trigger } = self;
        let call = match trigger {
            Some(_) if inputs.is_some() || date.is_some() => {
                return Err("a trigger brings its own `inputs` and `date`".to_owned().into());
            }
            Some(id) => Call::post(&["workflows", &workflow, "triggers", &id, "run"]),
            None => Call::post(&["workflows", &workflow, "runs"])
                .json(json!({ "inputs": inputs, "date": date })),
        };
        Ok(pick(&api.send(call).await?, RUN))
    }
}

/// Repair a run that has ended: a new run for the same date keeps the steps that succeeded, and
/// executes the rest.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RepairRun {
    #[serde(skip_serializing)]
    run: i64,
    /// False to execute every step again.
    failed_only: Option<bool>,
    /// Also execute this step again, and all that depend on it.
    from_step: Option<String>,
    /// Steps to count as succeeded, each with its output, as in {"load": null}. It needs `why`.
    mark_done: Option<Values>,
    why: Option<String>,
    /// `main` to use the version that is deployed now; by default the run's own.
    version: Option<String>,
    /// The inputs to change.
    inputs: Option<Values>,
    /// Steps with `retry: false`, such as a payment, to execute again. Ask the user first.
    repeat: Option<Vec<String>>,
}

impl Task for RepairRun {
    async fn run(mut self, api: &dyn Api) -> Reply {
        self.failed_only.get_or_insert(true);
        let call = Call::post(&["runs", &self.run.to_string(), "rerun"]).json(self);
        Ok(pick(&api.send(call).await?, RUN))
    }
}
