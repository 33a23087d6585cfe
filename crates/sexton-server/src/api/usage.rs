//! What has been spent, from the ledger.

use axum::Json;
use axum::extract::State;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use sexton_core::Period;
use sexton_store::{Dimension, LedgerFilter, Page, Spending};
use sexton_workflow::{Usage, stored_name};
use utoipa::{IntoParams, ToSchema};

use super::extract::date;
use super::routing::routes;
use super::{AnyViewer, Caller, List, Paging, Query, Reply, Routes};
use crate::app::App;
use crate::error::Error;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(get_usage))
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Amount {
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// The cost in US dollars.
    pub cost: f64,
}

impl From<Usage> for Amount {
    fn from(Usage { input_tokens, output_tokens, cost }: Usage) -> Self {
        Self { input_tokens, output_tokens, cost: cost.dollars() }
    }
}

/// One group's usage. The fields that `by` does not name are null.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct UsageRow {
    #[schema(format = Date)]
    pub day: Option<String>,
    pub project: Option<String>,
    pub workflow: Option<String>,
    /// The model. It is also null for usage that a command reported.
    pub model: Option<String>,
    #[serde(flatten)]
    pub amount: Amount,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct UsageReport {
    #[schema(value_type = String, format = Date)]
    pub from: Date,
    /// The day after the last day of the period.
    #[schema(value_type = String, format = Date)]
    pub until: Date,
    pub items: Vec<UsageRow>,
    /// The `cursor` of the next page; null on the last.
    pub next: Option<String>,
    /// The total over all pages.
    pub total: Amount,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct UsageQuery {
    /// Any of `project`, `workflow`, `model` and `day`, with commas between; `project` by default.
    by: Option<String>,
    /// The first day, in UTC. The default is the first day of the month in which the period ends,
    /// or of the current month if `until` is not given.
    from: Option<String>,
    /// The day after the last. By default the first of next month.
    until: Option<String>,
    project: Option<String>,
    workflow: Option<String>,
    model: Option<String>,
}

impl UsageQuery {
    fn read(self, caller: &Caller) -> Result<(LedgerFilter, Vec<Dimension>), Error> {
        let next_month = Period::default().around(Timestamp::now()).1;
        let until = date("until", self.until.as_deref())?.unwrap_or(next_month);
        let last = until.yesterday().unwrap_or(until);
        let from = date("from", self.from.as_deref())?.unwrap_or(last.first_of_month());
        if from >= until {
            let why = format!("it is exclusive, so it must be after {from}, not {until}");
            return Err(Error::invalid("until", why));
        }
        let dimension = |word: &str| {
            let why = format!("expected project, workflow, model or day, not `{word}`");
            word.trim().parse().map_err(|_| Error::invalid("by", why))
        };
        let by = self.by.as_deref().unwrap_or("project").split(',').map(dimension);
        let workflow = self.workflow.as_deref().map(stored_name);
        let projects = caller.projects_within(self.project.as_deref());
        let filter = LedgerFilter { from, until, projects, workflow, model: self.model };
        Ok((filter, by.collect::<Result<_, _>>()?))
    }
}

/// Add up tokens and cost, by project, workflow, model and day.
///
/// Rows are sorted by day, then by cost, highest first. Deleted runs and workflows still count.
#[utoipa::path(get, path = "/usage", tag = "spending", params(UsageQuery, Paging), responses((status = OK, body = UsageReport)))]
async fn get_usage(
    State(app): State<App>,
    AnyViewer(caller): AnyViewer,
    Query(query): Query<UsageQuery>,
    Query(paging): Query<Paging>,
) -> Reply<UsageReport> {
    let ((filter, by), (skip, limit)) = (query.read(&caller)?, paging.read::<u32>()?);
    let skip = skip.unwrap_or(0) as usize;
    app.read(move |db| {
        let page = Page::of(db.spending(&filter, &by, (skip, limit + 1))?, limit, |_| skip + limit);
        let List { items, next } = List::of(page, |spending| {
            let Spending { day, project, workflow, model, usage } = spending;
            UsageRow { day, project, workflow, model, amount: usage.into() }
        });
        let total = db.total_spent(&filter)?.into();
        Ok(Json(UsageReport { from: filter.from, until: filter.until, items, next, total }))
    })
    .await
}
