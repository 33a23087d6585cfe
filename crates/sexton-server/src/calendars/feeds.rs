//! Fetches the calendars that follow a URL, once a day.
//!
//! - A node claims a fetch by moving its time ahead, so one node makes it. If that node dies, the
//!   fetch is due again soon.
//! - A fetch that fails or has no date changes no day. It is notified, and tried again hourly.
//! - New dates and the notice of the runs that they move commit together, and only if nobody has
//!   changed the calendar meanwhile.
//! - A URL may be a secret, so only its host is shown.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};
use sexton_core::{Notice, NoticeKind};
use sexton_net::{Client, Method, Request};
use sexton_preview::{MoveFinder, MovedRuns};
use sexton_store::{Db, Feed, Feeds, VaultKind, VaultPlace};
use sexton_time::{CalendarName, Calendars, CustomCalendar};
use sexton_workflow::{
    CalendarOptions, MAX_CALENDAR_BYTES, Problem, Problems, decode_calendar, read_calendar,
};
use url::Url;

use crate::app::App;
use crate::error::Error;
use crate::lanes;

pub const FETCH_EVERY: SignedDuration = SignedDuration::from_hours(24);
const RETRY_AFTER: SignedDuration = SignedDuration::from_hours(1);
const CLAIMED_FOR: SignedDuration = SignedDuration::from_mins(10);
const LOOK_EVERY: Duration = Duration::from_mins(1);
const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_REDIRECTS: usize = 5;
/// How many moved days a notice names.
const MAX_NAMED: usize = 10;

pub fn vault_place(name: &CalendarName) -> VaultPlace {
    VaultPlace { kind: VaultKind::Calendar, project: String::new(), name: name.to_string() }
}

/// Parses a URL. `webcal://`, which calendar programs publish, stands for `https://`.
pub fn parse_url(text: &str) -> Result<Url, String> {
    match text.trim().split_once("://") {
        Some(("webcal" | "webcals", rest)) => sexton_net::parse_url(&format!("https://{rest}")),
        _ => sexton_net::parse_url(text.trim()),
    }
}

async fn download(mut url: Url) -> Result<Vec<u8>, String> {
    let client = Client::without_keep_alive();
    for _ in 0..=MAX_REDIRECTS {
        let (host, headers, body) =
            (sexton_net::host(&url), Default::default(), Default::default());
        let request = Request { method: Method::GET, url, headers, body };
        let reply = client.send(&request, MAX_CALENDAR_BYTES, Some(TIMEOUT)).await;
        let reply = reply.map_err(|error| error.to_string())?;
        let location = reply.headers.get("location").filter(|_| reply.status.is_redirection());
        url = match location.and_then(|it| request.url.join(it.to_str().ok()?).ok()) {
            Some(next) if next.scheme() == "https" || next.scheme() == request.url.scheme() => next,
            Some(_) => return Err(format!("{host} redirects to an address that is not https")),
            None if !reply.status.is_success() => {
                return Err(format!("{host} answered {}", reply.status));
            }
            None if reply.has_more.map_err(|error| error.to_string())? => {
                return Err(format!("{host} sent more than {} MiB", MAX_CALENDAR_BYTES >> 20));
            }
            None => return Ok(reply.body),
        };
    }
    Err(format!("it redirects more than {MAX_REDIRECTS} times"))
}

/// Returns the published dates, and warnings about their lines. The error's problems are in the
/// published text, or at `url`.
pub async fn fetch(
    name: &CalendarName,
    url: Url,
    feed: &Feed,
) -> Result<(CustomCalendar, Vec<Problem>), Error> {
    let bytes = download(url).await.map_err(|why| Error::invalid("url", why))?;
    let (name, feed) = (name.clone(), feed.clone());
    lanes::blocking(move || {
        let zone = feed.zone.and_then(|name| name.parse().ok());
        let options = CalendarOptions { zone: zone.as_ref(), division: feed.division.as_deref() };
        let read =
            decode_calendar(&bytes).and_then(|text| read_calendar(name.as_str(), &text, options));
        match read {
            Ok((calendar, _)) if calendar.days().next().is_none() => {
                Err(Error::invalid("url", format!("what {} sent has no date", feed.host)))
            }
            Ok(read) => Ok(read),
            // Its lines are not those of anything that the caller has sent.
            Err(Problems(mut problems)) => {
                let Problem { code, line, message, .. } = problems.swap_remove(0);
                let message = format!("line {line} of what {} sent: {message}", feed.host);
                Err(Problems::from(Problem::new(&code, "url", message)).into())
            }
        }
    })
    .await
}

/// Gives `calendar` the published days, with those that people have added and removed.
pub fn with_edits(
    calendar: &CustomCalendar,
    published: &CustomCalendar,
    feed: &Feed,
) -> Result<CustomCalendar, Error> {
    let kept = published.days().filter(|(date, _)| !feed.removed.contains(date));
    let days = feed.added.clone().into_iter().chain(kept.map(|(date, label)| (date, label.into())));
    calendar.with_days(days).map_err(|error| Error::invalid("url", error.message))
}

pub async fn follow(app: App) {
    loop {
        if let Err(error) = fetch_due(&app).await {
            tracing::warn!("cannot look at the calendars that are followed: {error}");
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

async fn fetch_due(app: &App) -> Result<(), Error> {
    // One that is due too far ahead was fetched under a clock that has since been set back.
    let is_due = |feed: &Feed| {
        let wait = feed.next_fetch.duration_since(Timestamp::now());
        !wait.is_positive() || wait > FETCH_EVERY * 2
    };
    while app.read(|db| Ok(db.setting::<Feeds>()?)).await?.0.values().any(is_due) {
        let claim = move |Feeds(feeds): &mut Feeds| {
            let due = feeds.iter_mut().find(|(_, feed)| is_due(feed));
            Ok::<_, Error>(due.map(|(name, feed)| {
                feed.next_fetch = Timestamp::now() + CLAIMED_FOR;
                name.clone()
            }))
        };
        if let Some(name) = app.transact(move |db| db.change_setting(claim)).await?
            && let Err(error) = refresh(app, name.parse().map_err(Error::internal)?).await
        {
            tracing::debug!("the calendar {name} keeps its dates: {error}");
        }
    }
    Ok(())
}

/// Fetches a followed calendar now, and returns the runs that its new dates move.
pub async fn refresh(app: &App, name: CalendarName) -> Result<MovedRuns, Error> {
    let began = Timestamp::now();
    let (feeds, settings) =
        (app.read(|db| Ok(db.setting::<Feeds>()?)).await?, app.settings().await?);
    let (before, vault) = (settings.rules.calendars.clone(), app.known_vault().await?);
    let (Some(feed), Some(old)) = (feeds.0.get(name.as_str()), before.find(&name).cloned()) else {
        return Err(Error::conflict(format!("`{name}` follows no URL")));
    };
    let (mut after, mut removed) = (Calendars::clone(&before), feed.removed.clone());
    let fetched = async {
        let url = vault.calendar_urls.get(name.as_str()).and_then(|url| parse_url(url).ok());
        let url = url.ok_or_else(|| Error::conflict("its URL is lost; set it again"))?;
        let (published, _) = fetch(&name, url, feed).await?;
        // A removal ends with the day that it hid, or it would hide a holiday that is announced later.
        removed = &removed & &published.days().map(|(date, _)| date).collect();
        super::put(&mut after, with_edits(&old, &published, feed)?)
    };
    let new = fetched.await;
    let moved = match &new {
        Ok(new) if *new != old => {
            let find = move |db: &mut Db, abandoned: &_| {
                super::moved_runs(db, MoveFinder::new((&before, &after), None, began), abandoned)
            };
            lanes::preview(&app.store, find).await?
        }
        _ => MovedRuns::default(),
    };
    let (notice, outcome) = (notice(&old, &new, feed, &moved), new.clone());
    let notices = Vec::from_iter(notice.map(|notice| (String::new(), notice)));
    let logged = notices.clone();
    app.transact(move |db| {
        store(db, &old, outcome, removed, began)?;
        Ok::<_, Error>(db.add_notices(&notices, &settings, Timestamp::now())?)
    })
    .await?;
    logged.iter().for_each(sexton_scheduler::log_notice);
    app.scheduler.nudge();
    app.outbox.wake();
    app.written.send_replace(());
    let failed = |error| Error::conflict(format!("`{name}` keeps its dates: {}", problem(&error)));
    new.map(|_| moved).map_err(failed)
}

fn problem(error: &Error) -> String {
    error.problems.first().map_or(&error.detail, |it| &it.message).clone()
}

fn store(
    db: &mut Db,
    old: &CustomCalendar,
    new: Result<CustomCalendar, Error>,
    removed: BTreeSet<Date>,
    began: Timestamp,
) -> Result<(), Error> {
    let stale =
        || Error::conflict(format!("`{}` was changed during the fetch; try again", old.name()));
    db.change_setting(|Feeds(feeds): &mut Feeds| {
        let feed = feeds.get_mut(old.name().as_str()).ok_or_else(stale)?;
        (feed.problem, feed.removed) = (new.as_ref().err().map(problem), removed);
        match new {
            Ok(_) => (feed.fetched_at, feed.next_fetch) = (began, began + FETCH_EVERY),
            Err(_) => feed.next_fetch = began + RETRY_AFTER,
        }
        Ok::<_, Error>(())
    })?;
    if db.setting::<Calendars>()?.find(old.name()) != Some(old) {
        return Err(stale());
    }
    if let Some(new) = new.ok().filter(|new| new != old) {
        db.change_calendars(Timestamp::now(), |calendars| super::put(calendars, new))?;
    }
    Ok(())
}

/// What to tell people of a fetch. A failure is told when it begins, and when its cause changes.
fn notice(
    old: &CustomCalendar,
    new: &Result<CustomCalendar, Error>,
    feed: &Feed,
    moved: &MovedRuns,
) -> Option<Notice> {
    let name = old.name();
    let (key, title, body) = match new {
        Err(error) if feed.problem == Some(problem(error)) => return None,
        Err(error) => (
            format!("{name} failed"),
            format!("The calendar {name} cannot be fetched"),
            format!(
                "It keeps its dates of {:.0}, and is tried again hourly: {}",
                feed.fetched_at,
                problem(error)
            ),
        ),
        Ok(new) => {
            let [added, removed] = [(new, old), (old, new)].map(|(these, others)| {
                let others: BTreeSet<_> = others.days().map(|(date, _)| date).collect();
                these.days().filter(|(date, _)| !others.contains(date)).count()
            });
            if added + removed == 0 {
                return None;
            }
            let mut lines = vec![format!("Days added: {added}. Days removed: {removed}.")];
            lines.extend(moved.days.iter().take(MAX_NAMED).map(|day| day.in_words()));
            lines.extend(match moved.total {
                0 => Some("No run of the coming year moves.".to_owned()),
                1..=MAX_NAMED => None,
                total => Some(format!("And {} more.", total - MAX_NAMED)),
            });
            (
                format!("{name} changed"),
                format!("The calendar {name} has changed"),
                lines.join("\n"),
            )
        }
    };
    let (kind, trigger) = (NoticeKind::Calendar, Some(key));
    Some(Notice { kind, trigger, run: None, date: None, title, body, targets: Vec::new() })
}
