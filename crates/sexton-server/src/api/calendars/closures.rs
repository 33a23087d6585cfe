//! Exchanges, and the unplanned closures and early closes that people add to the built-in data.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use sexton_time::{Calendars, Closure, Exchange, format_time, parse_date, parse_time};
use utoipa::ToSchema;

use super::{at, change};
use crate::api::etag::{Precondition, etag, tagged};
use crate::api::routing::routes;
use crate::api::{Admin, AnyViewer, Body, List, Path, Reply, Routes};
use crate::app::App;
use crate::error::Error;
use crate::lanes;

const MAX_CLOSURES: usize = 1000;
const LONGEST_NAME: usize = 120;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_exchanges))
        .routes(routes!(list_closures, add_closure))
        .routes(routes!(delete_closure))
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ExchangeView {
    /// Its ISO 10383 code, for `market.exchange`.
    pub code: String,
    pub name: String,
    pub aliases: Vec<String>,
    pub timezone: String,
    /// The calendar of its holidays.
    pub calendar: String,
    #[schema(value_type = String, format = Date)]
    pub first_day: Date,
    #[schema(value_type = String, format = Date)]
    pub last_day: Date,
}

/// List the exchanges.
#[utoipa::path(get, path = "/exchanges", tag = "calendars", responses((status = OK, body = List<ExchangeView>)))]
async fn list_exchanges(_: AnyViewer) -> Reply<List<ExchangeView>> {
    let view = |exchange: Exchange| ExchangeView {
        code: exchange.code().into(),
        name: exchange.name().into(),
        aliases: exchange.aliases().map(Into::into).collect(),
        timezone: exchange.zone().to_string(),
        calendar: exchange.calendar().to_string(),
        first_day: exchange.coverage().0,
        last_day: exchange.coverage().1,
    };
    lanes::blocking(move || Ok(Json(List::whole(Exchange::all().map(view).collect())))).await
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ClosureView {
    #[schema(example = "XNYS")]
    pub exchange: String,
    /// The date at the exchange.
    #[schema(format = Date)]
    pub date: String,
    /// The local time of an early close. Without it, the exchange is closed all day.
    #[schema(example = "13:00")]
    pub closes_at: Option<String>,
    /// The reason, such as `Hurricane`.
    pub name: String,
}

impl ClosureView {
    fn of(Closure { exchange, date, closes_at, name }: &Closure) -> Self {
        let (exchange, date) = (exchange.to_string(), date.to_string());
        Self { exchange, date, closes_at: closes_at.map(format_time), name: name.clone() }
    }

    /// Refuses a closure that would change nothing, as its date or time is then probably a mistake.
    fn read(self) -> Result<Closure, Error> {
        let exchange: Exchange = self.exchange.parse().map_err(at("exchange"))?;
        let date = parse_date(&self.date).map_err(at("date"))?;
        let closes_at =
            self.closes_at.as_deref().map(parse_time).transpose().map_err(at("closes_at"))?;
        let name = self.name.trim().to_owned();
        if !(1..=LONGEST_NAME).contains(&name.chars().count()) || name.contains(char::is_control) {
            return Err(Error::invalid(
                "name",
                format!("say why, in one line of 1 to {LONGEST_NAME} characters"),
            ));
        }
        let Some(session) = exchange.session(date, &Calendars::default()) else {
            return Err(Error::invalid("date", format!("{exchange} has no session on {date}")));
        };
        let zone = exchange.zone();
        let close = closes_at.map(|time| zone.resolve(date.to_datetime(time)));
        if close.is_some_and(|close| close <= session.open || session.close <= close) {
            let [open, close] =
                [session.open, session.close].map(|at| format_time(zone.local(at).time()));
            return Err(Error::invalid(
                "closes_at",
                format!("expected a time within that day's session, {open} to {close} {zone} time"),
            ));
        }
        Ok(Closure { exchange, date, closes_at, name })
    }
}

/// Takes an exchange's closure of one date out of the list, if the precondition holds.
fn remove(
    closures: &mut Vec<Closure>,
    exchange: Exchange,
    date: Date,
    precondition: &Precondition,
) -> Result<Option<Closure>, Error> {
    let found = closures.extract_if(.., |it| (it.exchange, it.date) == (exchange, date)).last();
    let current = found.as_ref().map(|closure| etag(&ClosureView::of(closure)));
    precondition.check(&format!("a closure of {exchange} on {date}"), current.as_deref())?;
    Ok(found)
}

/// List the unplanned closures and early closes, by date.
#[utoipa::path(get, path = "/closures", tag = "calendars", responses((status = OK, body = List<ClosureView>)))]
async fn list_closures(State(app): State<App>, _: AnyViewer) -> Reply<List<ClosureView>> {
    let settings = app.settings().await?;
    Ok(Json(List::whole(settings.rules.calendars.closures.iter().map(ClosureView::of).collect())))
}

/// Add an unplanned closure or early close of an exchange.
///
/// It applies at once. It replaces a closure of the same exchange and date, unless `If-None-Match`
/// is `*`.
#[utoipa::path(post, path = "/closures", tag = "calendars", params(Precondition), request_body = ClosureView, responses((status = CREATED, body = ClosureView)))]
async fn add_closure(
    State(app): State<App>,
    Admin(caller): Admin,
    precondition: Precondition,
    Body(request): Body<ClosureView>,
) -> Result<(StatusCode, Response), Error> {
    let closure = request.read()?;
    let view = ClosureView::of(&closure);
    let add = move |Calendars { closures, .. }: &mut Calendars| {
        remove(closures, closure.exchange, closure.date, &precondition)?;
        if closures.len() >= MAX_CLOSURES {
            return Err(Error::conflict(format!(
                "there are {MAX_CLOSURES} closures, which is the limit; delete some"
            )));
        }
        closures.push(closure);
        closures.sort_by_key(|closure| (closure.date, closure.exchange.code()));
        Ok(())
    };
    change(&app, &caller.about(format!("/closures/{}/{}", view.exchange, view.date)), add).await?;
    Ok((StatusCode::CREATED, tagged(etag(&view), view)))
}

/// Delete an unplanned closure or early close.
#[utoipa::path(delete, path = "/closures/{exchange}/{date}", tag = "calendars", params(("exchange" = String, Path), ("date" = String, Path), Precondition), responses((status = NO_CONTENT)))]
async fn delete_closure(
    State(app): State<App>,
    Admin(caller): Admin,
    Path((exchange, date)): Path<(String, String)>,
    precondition: Precondition,
) -> Result<StatusCode, Error> {
    let exchange: Exchange = exchange.parse().map_err(at("exchange"))?;
    let date = parse_date(&date).map_err(at("date"))?;
    let delete = move |Calendars { closures, .. }: &mut Calendars| {
        remove(closures, exchange, date, &precondition)?.ok_or_else(|| {
            Error::not_found(format!("no closure of {exchange} is recorded for {date}"))
        })
    };
    change(&app, &caller, delete).await.map(|_| StatusCode::NO_CONTENT)
}
