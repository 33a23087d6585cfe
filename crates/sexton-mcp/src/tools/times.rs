//! Calendars, and what has happened or would happen at a time.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::runs::RUN;
use super::{Reply, Task};
use crate::reply::{self, PAGE, brief, filled, items, pick, pick_each, with};
use crate::{Api, Call};

/// Find the name of a calendar to use in `skip_on`: a country's or region's public holidays, an
/// exchange's, or the company's own. With `name`, list that calendar's days.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FindCalendars {
    /// A place, an exchange or a code, such as `Finland` or `XNYS`.
    search: Option<String>,
    name: Option<String>,
    /// With `name`; by default this year.
    year: Option<i16>,
    cursor: Option<String>,
}

impl Task for FindCalendars {
    async fn run(self, api: &dyn Api) -> Reply {
        const CALENDAR: &str = "name title kind exchange timezone last_day";
        let from = reply::offset(self.cursor.as_deref())?;
        if let Some(name) = &self.name {
            let call = Call::get(&["calendars", name]).query(json!({ "year": self.year }));
            let calendar = api.send(call).await?;
            let (days, next) = reply::page(&calendar["days"], from);
            let days = pick_each(&days, "date name closes_at");
            let year = json!({ "year": calendar["year"], "days": days, "next": next });
            return Ok(with(pick(&calendar, CALENDAR), year));
        }
        let found =
            api.send(Call::get(&["calendars"]).query(json!({ "search": self.search }))).await?;
        let (page, next) = reply::page(&found["items"], from);
        Ok(reply::list(&json!({ "items": page, "next": next }), |it| pick(it, CALENDAR)))
    }
}

/// Say why a workflow did, did not, will or will not run on a date or at a time.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExplainTime {
    #[serde(skip_serializing)]
    workflow: String,
    /// `2027-03-01`, or `2027-03-01T09:00` in the schedule's own zone, or a time with an offset.
    at: String,
    /// Only the trigger with this id.
    trigger: Option<String>,
}

impl Task for ExplainTime {
    async fn run(self, api: &dyn Api) -> Reply {
        let why = api.send(Call::get(&["workflows", &self.workflow, "why"]).query(&self)).await?;
        let runs = brief(&pick_each(&why["runs"], RUN));
        Ok(with(pick(&why, "summary schedules window joins more_runs"), json!({ "runs": runs })))
    }
}

/// Play workflows on a virtual clock, executing nothing: what would run, wait, overlap, miss its
/// deadline, and cost. By default it plays 30 days from now, and each step succeeds in a second.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Simulate {
    /// Their names. Several are played together.
    workflows: Vec<String>,
    /// YAML to play in place of the first one's deployed version.
    text: Option<String>,
    /// YAML in which every key is optional, as in: {from: 2027-01-04, until: 2027-01-11, steps:
    /// {fetch: [{takes: 90m, cost: 0.02}, {result: fail}]}, events: [{at: 2027-01-05T09:00, do:
    /// down}, {at: 2027-01-05T13:00, do: up}]}
    scenario: Option<String>,
    /// List only the runs with this status, such as `skipped`.
    status: Option<String>,
    cursor: Option<String>,
}

impl Task for Simulate {
    async fn run(self, api: &dyn Api) -> Reply {
        let Self { workflows, mut text, scenario, status, cursor } = self;
        let workflows = workflows.iter().map(|name| json!({ "name": name, "source": text.take() }));
        let body = json!({ "workflows": Value::from_iter(workflows), "scenario": scenario });
        let query = json!({ "limit": PAGE, "status": status, "cursor": cursor });
        let played =
            api.send(Call::post(&["preview", "simulation"]).query(query).json(body)).await?;
        let deadlines = items(&played["deadlines"]);
        let is_remarkable = |it: &&Value| it["state"] != "met" || !it["warned_at"].is_null();
        let remarkable = Value::from_iter(deadlines.iter().filter(is_remarkable).cloned());
        let is_stopped = |it: &&Value| it["state"] != "active";
        let stopped =
            Value::from_iter(items(&played["triggers"]).iter().filter(is_stopped).cloned());
        Ok(with(
            pick(&played, "from until totals remarks"),
            json!({
                "deadlines": (!deadlines.is_empty()).then_some(deadlines.len()),
                "deadlines_warned_of_or_missed": brief(&remarkable),
                "stopped_triggers": brief(&pick_each(&stopped, "workflow id state message")),
                "runs": pick_each(&played["runs"]["items"], RUN.trim_start_matches("id")),
                "next": played["runs"]["next"],
            }),
        ))
    }
}

/// Read a date's plan: the runs that are expected, when each should end, and whether each deadline
/// is on track, with its critical path.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadPlan {
    /// Up to 31 days ahead; by default the date that is being worked on.
    date: Option<String>,
    project: Option<String>,
    /// Only this workflow, and those that it waits for.
    workflow: Option<String>,
    /// What if runs took longer, as in `prices=40m,report=1h`.
    late: Option<String>,
    #[serde(skip_serializing)]
    cursor: Option<String>,
}

impl Task for ReadPlan {
    async fn run(self, api: &dyn Api) -> Reply {
        let from = reply::offset(self.cursor.as_deref())?;
        let mut plan = api.send(Call::get(&["plan"]).query(self)).await?;
        if let Some(deadlines) = plan["deadlines"].as_array_mut() {
            deadlines.sort_by_key(|it| it["state"] != "at_risk" && it["state"] != "missed");
        }
        let [(deadlines, more), (runs, next)] =
            ["deadlines", "runs"].map(|it| reply::page(&plan[it], from));
        let about = "workflow trigger due state expected_end act_by message cause critical_path";
        Ok(with(
            pick(&plan, "date now more_workflows shortened"),
            filled(json!({
                "deadlines": pick_each(&deadlines, about),
                "runs": pick_each(&runs, "workflow run status outcome scheduled_for starts_at ends_at message"),
                "next": next.or(more),
            })),
        ))
    }
}
