//! What a project, or the whole installation, may spend in each billing period.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use sexton_core::{Account, Allowance, Period};
use sexton_store::Db;
use sexton_workflow::Cost;
use utoipa::ToSchema;

use super::etag::{Precondition, etag, tagged};
use super::project_query::ProjectQuery;
use super::routing::routes;
use super::usage::Amount;
use super::{Admin, AnyViewer, Body, List, Query, Reply, Routes};
use crate::app::App;
use crate::error::Error;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_allowances, set_allowance, delete_allowance))
}

/// Takes `cost`, `tokens` or both.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AllowanceRequest {
    /// The cost limit, in US dollars.
    pub cost: Option<f64>,
    /// The limit on input and output tokens together.
    pub tokens: Option<u64>,
    /// The billing period; by default the calendar month.
    pub period: Period,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct AllowanceView {
    /// The project; null for the whole installation's allowance.
    pub project: Option<String>,
    pub cost: Option<f64>,
    pub tokens: Option<u64>,
    pub period: Period,
    #[schema(value_type = String, format = Date)]
    pub period_start: Date,
    #[schema(value_type = String, format = DateTime)]
    pub renews_at: Timestamp,
    pub spent: Amount,
    /// The amount reserved for runs that have started.
    pub reserved: Amount,
    /// The share spent of the cost limit or of the token limit, whichever is higher.
    pub percent_spent: u64,
    /// Whether a model call has needed more than was left. Runs that call models are then refused
    /// until the allowance renews or is raised.
    pub exhausted: bool,
    /// Its `ETag`, for `If-Match`. Spending does not change it.
    pub etag: String,
}

impl From<Account> for AllowanceView {
    fn from(mut account: Account) -> Self {
        let (Allowance { cost, tokens, period }, now) = (account.allowance, Timestamp::now());
        account.roll(now);
        Self {
            cost: (cost.0 > 0).then(|| cost.dollars()),
            tokens: (tokens > 0).then_some(tokens),
            period,
            period_start: period.around(now).0,
            renews_at: account.period_end(now),
            spent: account.spent.into(),
            reserved: account.reserved.into(),
            percent_spent: account.percent_spent(),
            exhausted: account.exhausted,
            etag: etag(&account.allowance),
            project: account.project,
        }
    }
}

impl AllowanceRequest {
    /// A zero is refused, because somebody who gives one does not mean "no limit".
    fn read(self) -> Result<Allowance, Error> {
        let Self { cost, tokens, period } = self;
        let read_cost = |dollars| {
            let most = Cost::MAX_DOLLARS;
            let why = format!("expected more than 0 and up to {most} US dollars, not {dollars}");
            let cost = Cost::from_dollars(dollars).filter(|cost| cost.0 > 0);
            cost.ok_or_else(|| Error::invalid("cost", why))
        };
        match (cost.map(read_cost).transpose()?, tokens, period) {
            (None, None, _) => Err(Error::invalid("cost", "give `cost`, `tokens` or both")),
            (_, Some(0), _) => Err(Error::invalid("tokens", "expected 1 or more, not 0")),
            (.., Period::Month { day }) if !(1..=31).contains(&day) => {
                Err(Error::invalid("period.day", format!("expected 1 to 31, not {day}")))
            }
            (cost, ..) => Ok(Allowance {
                cost: cost.unwrap_or_default(),
                tokens: tokens.unwrap_or(0),
                period,
            }),
        }
    }
}

fn owner(project: Option<&str>) -> String {
    project.map_or("the installation".into(), |name| format!("project `{name}`"))
}

fn check(db: &mut Db, project: Option<&str>, precondition: &Precondition) -> Result<(), Error> {
    // This locks out other changes of settings until the transaction ends.
    db.advance_epoch()?;
    let account = db.accounts()?.into_iter().find(|it| it.project.as_deref() == project);
    let current = account.map(|account| etag(&account.allowance));
    precondition.check(&format!("the allowance of {}", owner(project)), current.as_deref())
}

/// List the allowances, and how much of each has been spent.
#[utoipa::path(get, path = "/allowances", tag = "spending", responses((status = OK, body = List<AllowanceView>)))]
async fn list_allowances(
    State(app): State<App>,
    AnyViewer(caller): AnyViewer,
) -> Reply<List<AllowanceView>> {
    let (mut accounts, projects) = (app.read(|db| Ok(db.accounts()?)).await?, caller.projects());
    // The installation's own allowance counts what every project spends.
    accounts.retain(|account| projects.contains(account.project.as_deref().unwrap_or_default()));
    Ok(Json(List::whole(accounts.into_iter().map(Into::into).collect())))
}

/// Set an allowance.
///
/// What has been spent so far in its period counts against it.
#[utoipa::path(put, path = "/allowances", tag = "spending", params(ProjectQuery, Precondition), request_body = AllowanceRequest, responses((status = OK, body = AllowanceView)))]
async fn set_allowance(
    State(app): State<App>,
    Admin(caller): Admin,
    Query(query): Query<ProjectQuery>,
    precondition: Precondition,
    Body(request): Body<AllowanceRequest>,
) -> Result<Response, Error> {
    let ((project, caller), allowance) = (query.read(caller)?, request.read()?);
    app.write(&caller, move |db| {
        check(db, project.as_deref(), &precondition)?;
        let account = db.set_allowance(project.as_deref(), allowance, Timestamp::now())?;
        let view = AllowanceView::from(account);
        Ok(tagged(view.etag.clone(), view))
    })
    .await
}

/// Remove an allowance.
#[utoipa::path(delete, path = "/allowances", tag = "spending", params(ProjectQuery, Precondition), responses((status = NO_CONTENT)))]
async fn delete_allowance(
    State(app): State<App>,
    Admin(caller): Admin,
    Query(query): Query<ProjectQuery>,
    precondition: Precondition,
) -> Result<StatusCode, Error> {
    let (project, caller) = query.read(caller)?;
    app.write(&caller, move |db| {
        check(db, project.as_deref(), &precondition)?;
        if db.remove_allowance(project.as_deref(), Timestamp::now())? {
            return Ok(StatusCode::NO_CONTENT);
        }
        Err(Error::not_found(format!("{} has no allowance", owner(project.as_deref()))))
    })
    .await
}
