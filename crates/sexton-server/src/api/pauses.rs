//! Pausing the whole installation, and what every route that pauses or resumes shares.

use axum::Json;
use axum::extract::State;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_core::{Booking, BookingChange, Pause, PauseScope, ScopedPause, SharedPauses};
use sexton_store::{Concerned, Db};
use utoipa::{IntoParams, ToSchema};

use super::{AnyViewer, Body, Caller, Operator, Query, Reply, Role, Routes, span};
use crate::api::routing::routes;
use crate::app::App;
use crate::error::Error;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_pauses, pause_installation))
        .routes(routes!(resume_installation))
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PauseRequest {
    #[schema(max_length = 500)]
    pub why: Option<String>,
    /// Books the pause for this time. A booking for the same time is replaced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub from: Option<Timestamp>,
    /// When to resume automatically.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub until: Option<Timestamp>,
}

/// What a request to pause or to resume asks for.
pub(crate) enum PauseChange {
    /// `None` resumes.
    Now(Option<Pause>),
    Booking(BookingChange),
}

impl PauseRequest {
    const LONGEST_WHY: usize = 500;

    pub(crate) fn by(self, caller: &Caller) -> Result<PauseChange, Error> {
        let (Self { why, from, until }, now) = (self, Timestamp::now());
        let since = from.map_or(now, |from| from.max(now));
        match until {
            Some(until) if until <= now => {
                return Err(Error::invalid("until", format!("{until} has passed")));
            }
            Some(until) if until <= since => {
                return Err(Error::invalid(
                    "until",
                    format!("{until} is not after `from`, which is {since}"),
                ));
            }
            _ => {}
        }
        if why.as_ref().is_some_and(|why| why.chars().count() > Self::LONGEST_WHY) {
            return Err(Error::invalid(
                "why",
                format!("it may have {} characters at most", Self::LONGEST_WHY),
            ));
        }
        let why = why.filter(|why| !why.trim().is_empty());
        let pause = Pause { by: caller.name.clone(), why, since, until };
        Ok(match since > now {
            true => PauseChange::Booking(BookingChange::Book(pause)),
            false => PauseChange::Now(Some(pause)),
        })
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct ResumeQuery {
    /// Cancel the pause that is booked to begin at this time, and leave the present one alone.
    from: Option<String>,
}

impl ResumeQuery {
    pub fn change(self) -> Result<PauseChange, Error> {
        let Some(from) = self.from else { return Ok(PauseChange::Now(None)) };
        let from = span::moment("from", &from)?.first_instant(&sexton_time::Zone::utc());
        Ok(PauseChange::Booking(BookingChange::Cancel(from)))
    }
}

/// A pause, and what it holds. One that is booked ahead begins at `since`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct PauseView {
    pub scope: PauseScope,
    #[serde(flatten)]
    pub pause: Pause,
}

impl From<ScopedPause<'_>> for PauseView {
    fn from(it: ScopedPause<'_>) -> Self {
        Self { scope: it.scope, pause: it.pause.clone() }
    }
}

impl PauseView {
    /// Those of `pauses` that have yet to begin, the soonest first.
    pub(crate) fn booked<'a>(
        pauses: impl Iterator<Item = ScopedPause<'a>>,
        now: Timestamp,
    ) -> Vec<Self> {
        let mut booked = Vec::from_iter(pauses.filter(|it| it.is_ahead(now)).map(Self::from));
        booked.sort_by_key(|it| it.pause.since);
        booked
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct InstallationPauses {
    /// The pause that holds it now; of several, the longest.
    pub pause: Option<Pause>,
    pub booked_pauses: Vec<PauseView>,
}

impl InstallationPauses {
    pub(crate) fn of(shared: &SharedPauses) -> Self {
        let now = Timestamp::now();
        let present = shared.of_installation().filter(|it| it.holds_at(now)).map(|it| it.pause);
        Self {
            pause: present.max_by_key(|pause| pause.end()).cloned(),
            booked_pauses: PauseView::booked(shared.of_installation(), now),
        }
    }
}

/// Get the pauses of the whole installation, present and booked.
#[utoipa::path(get, path = "/pause", tag = "holds", responses((status = OK, body = InstallationPauses)))]
async fn get_pauses(State(app): State<App>, _: AnyViewer) -> Reply<InstallationPauses> {
    Ok(Json(InstallationPauses::of(&app.settings().await?.rules.shared_pauses)))
}

/// Pause the whole installation.
///
/// This holds the runs of every project, and of those that are made later. A longer pause is not cut
/// short.
#[utoipa::path(post, path = "/pause", tag = "holds", request_body = Option<PauseRequest>, responses((status = OK, body = InstallationPauses)))]
async fn pause_installation(
    State(app): State<App>,
    Operator(caller): Operator,
    Body(request): Body<PauseRequest>,
) -> Reply<InstallationPauses> {
    change_installation(&app, &caller, request.by(&caller)?).await
}

/// Resume the whole installation.
///
/// Projects and workflows keep their own pauses, and the pauses that are booked for later stay.
#[utoipa::path(post, path = "/resume", tag = "holds", params(ResumeQuery), responses((status = OK, body = InstallationPauses)))]
async fn resume_installation(
    State(app): State<App>,
    Operator(caller): Operator,
    Query(query): Query<ResumeQuery>,
) -> Reply<InstallationPauses> {
    change_installation(&app, &caller, query.change()?).await
}

pub(super) async fn change_installation(
    app: &App,
    caller: &Caller,
    change: PauseChange,
) -> Reply<InstallationPauses> {
    app.write(caller, move |db| {
        let view = change_shared(db, |shared, now| {
            match change {
                PauseChange::Now(Some(pause)) => {
                    let longer = shared.installation.take().filter(|own| own.end() > pause.end());
                    // It is for every project, those that were resumed by themselves too.
                    shared
                        .resumed
                        .retain(|(since, _)| longer.as_ref().is_none_or(|it| it.since != *since));
                    shared.installation = longer.or(Some(pause));
                }
                PauseChange::Now(None) => {
                    shared.installation = None;
                    end_begun(&mut shared.booked, now);
                }
                PauseChange::Booking(change) => change.apply_to(&mut shared.booked, None)?,
            }
            Ok(InstallationPauses::of(shared))
        })?;
        db.wake_workflows(Concerned::Installation, Timestamp::now())?;
        Ok(Json(view))
    })
    .await
}

fn change_shared<T>(
    db: &mut Db,
    change: impl FnOnce(&mut SharedPauses, Timestamp) -> Result<T, Error>,
) -> Result<T, Error> {
    db.change_setting(|shared: &mut SharedPauses| {
        let now = Timestamp::now();
        shared.prune(now);
        change(shared, now).inspect(|_| shared.prune(now))
    })
}

fn end_begun(booked: &mut Vec<Booking>, now: Timestamp) {
    booked.retain(|it| it.pause.since > now);
}

/// Whether the caller may end a pause of the whole installation.
pub(super) fn may_resume_all(caller: &Caller) -> bool {
    caller.rights().role >= Role::Operator
}

/// Makes the part of a project's `change` that is kept in [`SharedPauses`]. A resume takes the
/// project out of the installation's present pauses too, if the caller could end those altogether.
pub(super) fn change_shared_of_project(
    db: &mut Db,
    project: &str,
    change: &PauseChange,
    may_resume_all: bool,
) -> Result<(), Error> {
    change_shared(db, |shared, now| {
        let booked = shared.booked_for_projects.entry(project.into()).or_default();
        match change {
            PauseChange::Now(Some(_)) => {}
            PauseChange::Now(None) => {
                end_begun(booked, now);
                let present =
                    shared.of_installation().filter(|it| may_resume_all && it.holds_at(now));
                let present =
                    Vec::from_iter(present.map(|it| (it.pause.since, project.to_owned())));
                shared.resumed.extend(present);
            }
            PauseChange::Booking(change) => change.clone().apply_to(booked, None)?,
        }
        Ok(())
    })
}
