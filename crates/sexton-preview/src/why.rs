//! Why a workflow does or does not run at a time or on a date.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sexton_time::{Cursor, Moment, Schedule, Window, Zone};
use utoipa::ToSchema;

use crate::zoned::date_in_words;
use crate::{Preview, ZonedTime};

/// What each schedule and the run window say about a time or a date.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Why {
    /// Whether a slot is due then, with the run window open.
    pub runs: bool,
    /// The answer, in a sentence.
    pub summary: String,
    pub schedules: Vec<ScheduleWhy>,
    pub window: Option<WindowWhy>,
}

/// What one schedule says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ScheduleWhy {
    pub trigger: String,
    /// The schedule in words.
    pub description: String,
    pub timezone: String,
    /// How many slots its rules put there.
    pub count: u64,
    /// The first of them.
    pub at: Option<ZonedTime>,
    /// The rules that had a say, in the order in which they apply.
    pub findings: Vec<Finding>,
    /// Its first slot afterwards. Once the time has begun, a server gives the first from now.
    pub next: Option<ZonedTime>,
}

/// One rule's part in the answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = WhyFinding)]
pub struct Finding {
    /// `timing`, `clock_change`, `start`, `end`, `market`, `calendar` or `shift`; from a server also
    /// `deploy`, `paused`, `disabled`, `changed` or `history`.
    pub rule: String,
    pub effect: Effect,
    pub message: String,
}

/// What a rule did to the slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = WhyEffect)]
pub enum Effect {
    Allows,
    Blocks,
    Moves,
}

/// What the run window says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct WindowWhy {
    /// Whether it is open for any of the slots; without a slot, at the time or in any part of the date.
    pub open: bool,
    /// That date's hours, and the entry that decides them.
    pub message: String,
    /// When it next opens, if it is closed.
    pub next_open: Option<ZonedTime>,
}

/// The instants that `moment` means in a zone.
pub(crate) fn span(moment: Moment, zone: &Zone) -> Range<Timestamp> {
    let start = moment.first_instant(zone);
    let end = match moment {
        Moment::Date(date) => date.tomorrow().map(|next| Moment::Date(next).first_instant(zone)),
        _ => start.checked_add(SignedDuration::from_secs(1)),
    };
    start..end.unwrap_or(Timestamp::MAX)
}

pub(crate) fn in_words(moment: Moment, zone: &Zone) -> String {
    match moment {
        Moment::Date(date) => date_in_words(date),
        _ => ZonedTime::new(moment.first_instant(zone), zone).in_words(),
    }
}

impl Preview<'_> {
    /// Explains an instant, or a date or local time, which each schedule reads in its own zone.
    pub fn why(&self, moment: Moment) -> Why {
        let schedules: Vec<_> =
            self.schedules.iter().map(|(id, schedule)| self.ask(id, schedule, moment)).collect();
        let first = schedules.iter().filter_map(|it| it.at.as_ref()).min_by_key(|at| at.instant());
        let count: u64 = schedules.iter().map(|it| it.count).sum();
        let window = self
            .window
            .map(|window| self.ask_window(window, moment, first.map(ZonedTime::instant)));
        let runs = count > 0 && window.as_ref().is_none_or(|window| window.open);
        let asked = in_words(moment, &self.zone());
        let summary = match first {
            None if schedules.is_empty() => {
                format!("It has no schedule, so nothing is due on {asked}.")
            }
            None => format!("It does not run on {asked}."),
            Some(at) if !runs => {
                format!("It is due on {}, but the run window is closed.", at.in_words())
            }
            Some(at) if count == 1 => format!("It runs on {}.", at.in_words()),
            Some(_) if count == 2 => format!("It is due twice on {asked}."),
            Some(_) => format!("It is due {count} times on {asked}."),
        };
        Why { runs, summary, schedules, window }
    }

    pub(crate) fn ask(&self, trigger: &str, schedule: &Schedule, moment: Moment) -> ScheduleWhy {
        let explanation = schedule.explain(moment, self.calendars);
        let zoned = |instant| ZonedTime::new(instant, schedule.zone());
        let findings = explanation.findings.into_iter().map(|finding| Finding {
            rule: finding.rule.to_owned(),
            effect: match finding.effect {
                sexton_time::Effect::Allows => Effect::Allows,
                sexton_time::Effect::Blocks => Effect::Blocks,
                sexton_time::Effect::Moves => Effect::Moves,
            },
            message: finding.message,
        });
        ScheduleWhy {
            trigger: trigger.to_owned(),
            description: schedule.describe(),
            timezone: schedule.zone().to_string(),
            count: explanation.fires.as_ref().map_or(0, |it| it.count),
            at: explanation.fires.map(|it| zoned(it.first.at)),
            findings: findings.collect(),
            next: schedule
                .slots(span(moment, schedule.zone()).end, self.calendars)
                .next()
                .map(|it| zoned(it.at)),
        }
    }

    pub(crate) fn ask_window(
        &self,
        window: &Window,
        moment: Moment,
        first_slot: Option<Timestamp>,
    ) -> WindowWhy {
        let is_open_for = |schedule: &Schedule| {
            let Range { start: from, end: until } = span(moment, schedule.zone());
            window.periods(from, until, self.calendars).iter().any(|period| {
                let cursor = Cursor::covering(schedule, period.start, self.calendars);
                cursor
                    .peek(schedule, self.calendars)
                    .is_some_and(|slot| slot.at < period.end && slot.uncovered.is_none())
            })
        };
        let zone =
            if matches!(moment, Moment::Date(_)) { window.zone().clone() } else { self.zone() };
        let Range { start: from, end: until } = span(moment, &zone);
        let open = match first_slot {
            Some(_) => self.schedules.iter().any(|(_, schedule)| is_open_for(schedule)),
            None => !window.periods(from, until, self.calendars).is_empty(),
        };
        let at = first_slot.unwrap_or(from);
        let next_open = if open { None } else { window.next_open(at, self.calendars) };
        WindowWhy {
            open,
            message: window.describe_date(window.zone().local(at).date(), self.calendars),
            next_open: next_open.map(|opens| ZonedTime::new(opens, window.zone())),
        }
    }
}
