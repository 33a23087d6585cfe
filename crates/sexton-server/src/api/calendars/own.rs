//! Making, editing and deleting the company's own calendars.

use std::collections::BTreeSet;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::Response;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use sexton_preview::MovedRuns;
use sexton_store::{Db, Feed, Feeds};
use sexton_time::{CalendarName, Calendars, CoversUntil, CustomCalendar, parse_date};
use sexton_workflow::{
    CalendarOptions, MAX_CALENDAR_BYTES, Problem, decode_calendar, read_calendar,
};
use utoipa::{IntoParams, ToSchema};

use super::{at, known};
use crate::api::etag::{Precondition, etag, tagged};
use crate::api::routing::routes;
use crate::api::{Body, Editor, Path, Query, Reply, Routes, extract, span};
use crate::app::App;
use crate::calendars::{feeds, put};
use crate::error::Error;
use crate::lanes;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(save_calendar, edit_calendar, delete_calendar))
        .routes(routes!(follow_calendar))
        .routes(routes!(refresh_calendar))
}

fn check(
    calendars: &Calendars,
    name: &CalendarName,
    precondition: &Precondition,
) -> Result<(), Error> {
    precondition.check(&format!("the calendar `{name}`"), calendars.find(name).map(etag).as_deref())
}

fn own<'a>(calendars: &'a Calendars, name: &CalendarName) -> Result<&'a CustomCalendar, Error> {
    known(name.as_str(), calendars)?;
    calendars.find(name).ok_or_else(|| Error::conflict(format!("`{name}` is built in")))
}

fn covers_until(text: Option<&str>) -> Result<Option<CoversUntil>, Error> {
    text.map(str::parse).transpose().map_err(at("covers_until"))
}

fn stop_following(db: &mut Db, name: &CalendarName) -> Result<(), Error> {
    db.change_setting(|Feeds(feeds): &mut Feeds| Ok::<_, Error>(feeds.remove(name.as_str())))?;
    Ok(db.remove_from_vault(&feeds::vault_place(name)).map(drop)?)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ImportQuery {
    /// The zone in which to turn times in UTC into dates. It overrides an `.ics` file's own zone.
    zone: Option<String>,
    /// Which list to take from a file that has several, such as `scotland`.
    division: Option<String>,
    /// The last day that it covers, or `forever`. By default, the end of its last date's year.
    covers_until: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SavedCalendar {
    pub name: String,
    /// How many days the calendar blocks.
    pub count: usize,
    #[schema(value_type = Option<String>, format = Date)]
    pub first: Option<Date>,
    #[schema(value_type = Option<String>, format = Date)]
    pub last: Option<Date>,
    /// The last day that it covers; null if it never runs out.
    #[schema(value_type = Option<String>, format = Date)]
    pub last_day: Option<Date>,
    /// The lines that were left out, such as a footer, or that may be misread.
    pub warnings: Vec<Problem>,
}

impl SavedCalendar {
    fn reply(calendar: &CustomCalendar, warnings: Vec<Problem>) -> Response {
        let saved = Self {
            name: calendar.name().to_string(),
            count: calendar.days().count(),
            first: calendar.days().next().map(|(date, _)| date),
            last: calendar.days().next_back().map(|(date, _)| date),
            last_day: calendar.last_day(),
            warnings,
        };
        tagged(etag(calendar), saved)
    }
}

/// Make or replace one of the company's own calendars.
///
/// The body is lines or a table of dates, a YAML or JSON list, or an `.ics` file of up to 10 MiB.
/// It applies at once, and the calendar no longer follows a URL.
#[utoipa::path(
    put, path = "/calendars/{name}", tag = "calendars", params(("name" = String, Path), ImportQuery, Precondition),
    request_body(content((String = "text/plain"), (String = "text/calendar"))),
    responses((status = OK, body = SavedCalendar)),
)]
async fn save_calendar(
    State(app): State<App>,
    Editor(caller): Editor,
    Path(name): Path<String>,
    Query(query): Query<ImportQuery>,
    precondition: Precondition,
    request: Request,
) -> Result<Response, Error> {
    let zone = span::zone(query.zone.as_deref())?;
    let covers_until = covers_until(query.covers_until.as_deref())?;
    let bytes = extract::bytes_up_to(request, MAX_CALENDAR_BYTES).await?;
    let read = move || {
        let options = CalendarOptions { zone: zone.as_ref(), division: query.division.as_deref() };
        Ok(read_calendar(&name, &decode_calendar(&bytes)?, options)?)
    };
    let (mut calendar, warnings) = lanes::blocking(read).await?;
    calendar.covers_until = covers_until;
    app.write(&caller, move |db| {
        stop_following(db, calendar.name())?;
        db.change_calendars(Timestamp::now(), |calendars| {
            check(calendars, calendar.name(), &precondition)?;
            Ok(SavedCalendar::reply(&put(calendars, calendar)?, warnings))
        })
    })
    .await
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CalendarSource {
    /// An `https`, `http` or `webcal` URL. It is stored encrypted, and never shown again.
    pub url: String,
    /// The zone in which to turn times in UTC into dates.
    pub zone: Option<String>,
    /// Which list to take from a file that has several.
    pub division: Option<String>,
    /// The last day that it covers, or `forever`. By default, the end of its last date's year.
    pub covers_until: Option<String>,
}

/// Make one of the company's own calendars follow a URL.
///
/// It is fetched now, and then daily. If this fetch fails, nothing changes. Days that were added or
/// removed while it followed a URL stay so.
#[utoipa::path(put, path = "/calendars/{name}/source", tag = "calendars", params(("name" = String, Path), Precondition), request_body = CalendarSource, responses((status = OK, body = SavedCalendar)))]
async fn follow_calendar(
    State(app): State<App>,
    Editor(caller): Editor,
    Path(name): Path<String>,
    precondition: Precondition,
    Body(source): Body<CalendarSource>,
) -> Result<Response, Error> {
    let mut empty = CustomCalendar::new(&name, []).map_err(at("name"))?;
    empty.covers_until = covers_until(source.covers_until.as_deref())?;
    let url = feeds::parse_url(&source.url).map_err(|why| Error::invalid("url", why))?;
    let (name, now) = (empty.name().clone(), Timestamp::now());
    let mut feed = Feed {
        host: sexton_net::host(&url),
        zone: span::zone(source.zone.as_deref())?.map(|zone| zone.to_string()),
        division: source.division,
        fetched_at: now,
        next_fetch: now + feeds::FETCH_EVERY,
        ..Feed::default()
    };
    let (published, warnings) = feeds::fetch(&name, url.clone(), &feed).await?;
    let (shared, by) = (app.clone(), caller.name.clone());
    app.write(&caller, move |db| {
        shared.vault.change(db, feeds::vault_place(&name), by, |_, _| Ok(Some(url.into())))?;
        let calendar = db.change_setting(|Feeds(all): &mut Feeds| {
            let old = all.remove(name.as_str()).unwrap_or_default();
            (feed.added, feed.removed) = (old.added, old.removed);
            feeds::with_edits(&empty, &published, all.entry(name.to_string()).or_insert(feed))
        })?;
        db.change_calendars(Timestamp::now(), |calendars| {
            check(calendars, &name, &precondition)?;
            Ok(SavedCalendar::reply(&put(calendars, calendar)?, warnings))
        })
    })
    .await
}

/// Fetch a followed calendar now.
///
/// This does what the daily fetch does, and answers with the runs that the new dates move.
#[utoipa::path(post, path = "/calendars/{name}/refresh", tag = "calendars", params(("name" = String, Path)), responses((status = OK, body = MovedRuns)))]
async fn refresh_calendar(
    State(app): State<App>,
    Editor(caller): Editor,
    Path(name): Path<String>,
) -> Reply<MovedRuns> {
    let name = known(&name, &app.settings().await?.rules.calendars)?;
    let moved = feeds::refresh(&app, name).await?;
    app.write(&caller, |_| Ok(Json(moved))).await
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CalendarEdit {
    pub add: Vec<AddedDay>,
    /// Dates to take out.
    pub remove: Vec<String>,
    /// The last day that it covers, or `forever`; an empty text for the default. Without it, that stays as it is.
    pub covers_until: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AddedDay {
    #[schema(format = Date)]
    pub date: String,
    pub name: Option<String>,
}

/// Add and remove days of one of the company's own calendars, or move its end.
///
/// If the calendar follows a URL, added days stay, and so does a removal while that day is published.
#[utoipa::path(patch, path = "/calendars/{name}", tag = "calendars", params(("name" = String, Path), Precondition), request_body = CalendarEdit, responses((status = OK, body = SavedCalendar)))]
async fn edit_calendar(
    State(app): State<App>,
    Editor(caller): Editor,
    Path(name): Path<String>,
    precondition: Precondition,
    Body(edit): Body<CalendarEdit>,
) -> Result<Response, Error> {
    let name = known(&name, &app.settings().await?.rules.calendars)?;
    let read_end = |text: &str| covers_until(Some(text).filter(|text| !text.is_empty()));
    let covers_until = edit.covers_until.as_deref().map(read_end).transpose()?;
    let mut edits = Feed::default();
    for AddedDay { date, name } in edit.add {
        edits.added.insert(parse_date(&date).map_err(at("add"))?, name.unwrap_or_default());
    }
    for date in edit.remove {
        edits.removed.insert(parse_date(&date).map_err(at("remove"))?);
    }
    app.write(&caller, move |db| {
        let saved = db.change_calendars(Timestamp::now(), |calendars| {
            let old = own(calendars, &name)?;
            check(calendars, &name, &precondition)?;
            let listed: BTreeSet<Date> = old.days().map(|(date, _)| date).collect();
            // It is probably a mistyped date, and the day that was meant would stay blocked.
            if let Some(date) = edits.removed.difference(&listed).next() {
                return Err(Error::invalid("remove", format!("`{name}` does not list {date}")));
            }
            let mut new = feeds::with_edits(old, old, &edits)?;
            new.covers_until = covers_until.unwrap_or(new.covers_until);
            put(calendars, new)
        })?;
        db.change_setting(|Feeds(feeds): &mut Feeds| {
            if let Some(feed) = feeds.get_mut(name.as_str()) {
                feed.removed.extend(&edits.removed);
                feed.removed.retain(|date| !edits.added.contains_key(date));
                let is_added =
                    |date: &Date| edits.added.contains_key(date) || feed.added.contains_key(date);
                let added = saved.days().filter(|(date, _)| is_added(date));
                feed.added = added.map(|(date, label)| (date, label.into())).collect();
            }
            Ok(SavedCalendar::reply(&saved, Vec::new()))
        })
    })
    .await
}

/// Delete one of the company's own calendars.
///
/// This is refused while a workflow uses it, unless a built-in calendar has its name.
#[utoipa::path(delete, path = "/calendars/{name}", tag = "calendars", params(("name" = String, Path), Precondition), responses((status = NO_CONTENT)))]
async fn delete_calendar(
    State(app): State<App>,
    Editor(caller): Editor,
    Path(name): Path<String>,
    precondition: Precondition,
) -> Result<StatusCode, Error> {
    const NAMED: usize = 10;
    let calendars = app.settings().await?.rules.calendars.clone();
    let name = own(&calendars, &known(&name, &calendars)?)?.name().clone();
    // This reads every workflow, so it runs before the transaction, which would block the
    // scheduler.
    let wanted = name.clone();
    let (uses, mut users) =
        app.read(move |db| Ok((db.calendar_uses(&wanted)?, users(db, &wanted)?))).await?;
    if name.is_custom() && !users.is_empty() {
        let more = users.drain(users.len().min(NAMED)..).count();
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        return Err(Error::conflict(format!(
            "`{name}` is used by {}{more}; take it out there first",
            users.join(", ")
        )));
    }
    app.write(&caller, move |db| {
        db.change_calendars(Timestamp::now(), |calendars: &mut Calendars| {
            own(calendars, &name)?;
            check(calendars, &name, &precondition)?;
            calendars.custom.retain(|calendar| *calendar.name() != name);
            Ok::<_, Error>(())
        })?;
        stop_following(db, &name)?;
        if db.calendar_uses(&name)? != uses {
            return Err(Error::conflict(format!(
                "`{name}` is used by a workflow that was saved at the same moment; take it out there first"
            )));
        }
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}

/// The workflows that list a calendar in main, the draft, an attached trigger, a backfill or the run window.
fn users(db: &mut Db, name: &CalendarName) -> Result<Vec<String>, Error> {
    let (ids, mut users) = (db.workflows_mentioning(name.as_str())?, Vec::new());
    for stored in db.workflows_by_id(&ids)? {
        let (state, draft) = match db.definition(stored.id, stored.state.draft.revision) {
            Ok(draft) if stored.unreadable.is_none() => (&stored.state, draft),
            // It mentions the calendar and cannot be read, so it counts as a user.
            Ok(_) | Err(sexton_store::Error::Unreadable(_)) => {
                users.push(stored.state.name);
                continue;
            }
            Err(error) => return Err(error.into()),
        };
        let triggers = stored.current.triggers.iter().chain(&draft.triggers);
        let listed =
            triggers.filter_map(|trigger| trigger.schedule()).flat_map(|it| it.calendar_names());
        if listed.chain(state.calendar_names()).any(|listed| listed == name) {
            users.push(state.name.clone());
        }
    }
    users.sort();
    Ok(users)
}
