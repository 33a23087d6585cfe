//! One schedule's part in what happened.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use sexton_core::{
    OldSchedule, PeriodStatus, QueueId, QueueKind, Run, TriggerPeriod, TriggerState,
};
use sexton_time::{Cursor, Moment, Schedule, ScheduleSpec, Shift, Zone, format_time};
use sexton_workflow::Workflow;

use super::{Inquiry, MAX_RUNS, RunHistory, RunSearch, later};
use crate::upcoming::YEAR;
use crate::{Effect, Finding, Preview, Query, ScheduleWhy, ZonedTime, schedule_of};

/// How many runs on either side are checked for a slot that was shifted into them.
const NEIGHBOURS: usize = 20;
/// How many upcoming slots are checked likewise: a day of a schedule that fires every minute.
const MAX_WAITING: usize = 1440;

/// What one schedule contributes to the answer.
pub(super) struct ScheduleAnswer {
    pub why: ScheduleWhy,
    /// How many of its slots of that time are still to come.
    pub upcoming: u64,
    pub first_upcoming: Option<Timestamp>,
    /// The finding that best explains why the schedule has no run at that time.
    pub reason: Option<Finding>,
}

/// The schedule that a trigger had in one of its periods; `None` if it had none, or that is not kept.
pub(crate) fn schedule_during<R: RunHistory>(
    period: &TriggerPeriod,
    trigger: &TriggerState,
    current: &Workflow,
    records: &mut R,
) -> Result<Option<Schedule>, R::Error> {
    Ok(match &period.schedule {
        None => trigger.definition(current).and_then(|it| schedule_of(it)).cloned(),
        Some(OldSchedule::Kept(spec)) => Schedule::new(ScheduleSpec::clone(spec)).ok(),
        Some(OldSchedule::Gone) => None,
        Some(OldSchedule::In(revision)) => {
            let old = records.definition(*revision)?;
            old.triggers
                .iter()
                .find(|it| it.id == trigger.id)
                .and_then(|it| schedule_of(it))
                .cloned()
        }
    })
}

fn finding(rule: &str, effect: Effect, message: String) -> Finding {
    Finding { rule: rule.to_owned(), effect, message }
}

impl Inquiry<'_> {
    /// Adds the runs that account for the trigger's slots to `runs`. `None` if the trigger is not
    /// a schedule, or exists neither now nor at the time in question.
    pub(super) fn answer_for<R: RunHistory>(
        &self,
        trigger: &TriggerState,
        live: &Preview<'_>,
        records: &mut R,
        runs: &mut Vec<Run>,
    ) -> Result<Option<ScheduleAnswer>, R::Error> {
        let present = trigger.definition(self.current).and_then(|it| schedule_of(it)).cloned();
        let mut schedule_in =
            |period: &TriggerPeriod| schedule_during(period, trigger, self.current, records);
        let mut periods = trigger.periods();
        let last_known = periods.iter().rfind(|period| period.schedule.is_some());
        let latest = match (&present, last_known) {
            (None, Some(period)) => schedule_in(period)?,
            _ => present.clone(),
        };
        let Some(latest) = latest else { return Ok(None) };
        let (zone, span) = (latest.zone(), self.span(latest.zone()));
        periods.retain(|period| period.from < span.end && span.start < period.until);
        // A slot is an instant, so a change later in the same second did not affect it.
        if !matches!(self.moment, Moment::Date(_)) {
            periods.truncate(1);
        } else if periods.len() > 1 {
            let schedules = periods.iter().map(&mut schedule_in).collect::<Result<_, _>>()?;
            periods = self.periods_that_matter(periods, schedules, &span);
        }
        let existed = |period: &TriggerPeriod| {
            !matches!(period.status, PeriodStatus::NotAdded | PeriodStatus::Removed)
        };
        if present.is_none() && !periods.iter().any(existed) && self.state.main.is_some() {
            return Ok(None);
        }

        let (mut due, mut owed, mut then) = (0, 0, None);
        for period in periods.iter().filter(|period| existed(period)) {
            let Some(schedule) = schedule_in(period)? else { continue };
            if period.status == PeriodStatus::Active
                && let Some(taken) = schedule.without_run_times(&period.paused_times)
            {
                let (from, until) = (span.start.max(period.from), span.end.min(period.until));
                let edges = [from, self.now.clamp(from, until), until];
                let counts = Cursor::covering(&taken, from, self.calendars).count_between(
                    &edges,
                    &taken,
                    self.calendars,
                );
                (owed, due) = (owed + counts[0], due + counts[1]);
            }
            then = then.or(Some(schedule));
        }
        let mut why = live.ask(&trigger.id, then.as_ref().unwrap_or(&latest), self.moment);
        if then.is_none() {
            (why.count, why.at, why.findings) = (0, None, Vec::new());
        }
        let by_rules = why.findings.iter().find(|it| it.effect != Effect::Allows).cloned();
        let mut record: Vec<Finding> =
            periods.iter().flat_map(|it| self.recorded(it, zone)).collect();

        let mut own = live.clone();
        own.retain(|id| id == trigger.id);
        let upcoming = own.count_between(&[span.start, span.end])[0];
        let first =
            |from, until| own.upcoming(Query { from, until, limit: 1 }).pop().map(|it| it.at);
        let first_upcoming = first(span.start, Some(span.end));
        // Asked about today, the next slot may be one that is still to come today.
        why.next = first(if span.start <= self.now { self.now } else { span.end }, None);
        let found = self.find_runs(trigger, then.as_ref(), &span, records)?;
        let waiting = own.slots(span.end.max(self.now), later(span.end, YEAR)).take(MAX_WAITING);
        let mut waiting = waiting.map(|(_, slot)| slot).filter(|_| span.start <= self.now);
        let shifted_to = waiting.find(|slot| slot.stands_for.iter().any(|at| span.contains(at)));
        let shifted_to = shifted_to.map(|slot| {
            let message = format!(
                "It was shifted, and is due on {}",
                ZonedTime::new(slot.at, zone).in_words()
            );
            finding("shift", Effect::Moves, message)
        });
        if let Some(shifted_to) = &shifted_to {
            record.push(shifted_to.clone());
        } else if let Some(missing) = self.state.missing_file().filter(|_| upcoming > 0) {
            let since = ZonedTime::new(missing.since, zone).in_words();
            let message = format!("The workflow's file has been missing since {since}");
            record.push(finding("deploy", Effect::Blocks, message));
        } else if first_upcoming.as_ref().is_some_and(|at| at.instant() <= self.now) {
            let message = "It is due, and the scheduler has not come to it yet".to_owned();
            record.push(finding("history", Effect::Allows, message));
        } else if upcoming > due {
            let message = "A slot was shifted here before the schedule or the calendars changed, and still runs";
            record.push(finding("shift", Effect::Moves, message.to_owned()));
        } else if owed > 0 && found.is_empty() {
            record.push(finding("history", Effect::Blocks, self.no_record(zone, &span, records)?));
        } else if upcoming < due {
            let message = "A slot that the rules put here was settled under an earlier schedule or calendar, and does not come again";
            record.push(finding("shift", Effect::Blocks, message.to_owned()));
        }
        if let Some(changed) = self.calendars_changed.filter(|changed| *changed > span.start)
            && then.is_some_and(|schedule| schedule.uses_live_calendars())
        {
            let changed = ZonedTime::new(changed, zone).in_words();
            let message = format!(
                "The calendars are read as they are now; the company's own last changed on {changed}"
            );
            record.push(finding("history", Effect::Moves, message));
        }
        let by_record = record.iter().find(|it| it.effect == Effect::Blocks).cloned();
        let unsure = by_record.as_ref().is_some_and(|it| it.rule == "history");
        let reason =
            if why.count > 0 || unsure { by_record.or(by_rules) } else { by_rules.or(by_record) };
        let reason = shifted_to.or(reason);
        why.findings.extend(record);
        runs.extend(found);
        Ok(Some(ScheduleAnswer {
            why,
            upcoming,
            first_upcoming: first_upcoming.map(|at| at.instant()),
            reason,
        }))
    }

    /// Of one day's periods, keeps those that held a slot. A pause or a first deploy between two
    /// slots changed nothing, and must not be shown as an obstacle. `schedules` has each period's.
    fn periods_that_matter(
        &self,
        periods: Vec<TriggerPeriod>,
        schedules: Vec<Option<Schedule>>,
        day: &Range<Timestamp>,
    ) -> Vec<TriggerPeriod> {
        let mut judged = Vec::new();
        for (mut period, schedule) in periods.into_iter().zip(schedules) {
            let (from, until) = (day.start.max(period.from), day.end.min(period.until));
            // A schedule that is no longer known may have had one.
            let has_slot = |schedule: Option<&Schedule>| {
                schedule.is_none_or(|schedule| {
                    let cursor = Cursor::covering(schedule, from, self.calendars);
                    cursor.count_between(&[from, until], schedule, self.calendars)[0] > 0
                })
            };
            period.paused_times.retain(|time| {
                has_slot(schedule.as_ref().and_then(|it| it.only_run_time(*time)).as_ref())
            });
            judged.push((has_slot(schedule.as_ref()), period));
        }
        // If no slot fell in an active period, those periods still supply the day's rules.
        let is_active = |period: &TriggerPeriod| period.status == PeriodStatus::Active;
        let was_due = judged.iter().any(|(has_slot, period)| *has_slot && is_active(period));
        if judged.iter().any(|(_, period)| is_active(period)) {
            judged.retain(|(has_slot, period)| *has_slot || (!was_due && is_active(period)));
        }
        judged.into_iter().map(|(_, period)| period).collect()
    }

    /// Findings about a period in which the trigger was not active, or had another schedule.
    fn recorded(&self, period: &TriggerPeriod, zone: &Zone) -> Vec<Finding> {
        let [from, until] =
            [period.from, period.until].map(|at| move || ZonedTime::new(at, zone).in_words());
        let (is, during) = match period.until {
            end if end == Timestamp::MAX => ("has been", format!("since {}", from())),
            _ if period.from == Timestamp::MIN => ("was", String::new()),
            end if end > self.now => ("is", format!("from {} until {}", from(), until())),
            _ => ("was", format!("from {} until {}", from(), until())),
        };
        let stop = match &period.status {
            PeriodStatus::Active => None,
            PeriodStatus::NotAdded => {
                Some(("deploy", format!("The schedule was first deployed on {}", until())))
            }
            PeriodStatus::Removed => {
                Some(("deploy", format!("The schedule {is} undeployed {during}")))
            }
            PeriodStatus::Paused { by, why } => {
                let why = why
                    .as_ref()
                    .map(|why| format!(" ({})", why.trim_end_matches('.')))
                    .unwrap_or_default();
                Some(("paused", format!("The schedule {is} paused by {by}{why} {during}")))
            }
            PeriodStatus::Disabled => Some((
                "disabled",
                format!("The schedule {is} disabled for failing too often, {during}"),
            )),
            PeriodStatus::NeedsAttention => Some((
                "disabled",
                format!("The schedule {is} stopped for inputs that do not fit, {during}"),
            )),
            PeriodStatus::Forgotten => Some((
                "history",
                format!("Its pauses and edits before {} are no longer on record", until()),
            )),
        };
        let mut findings: Vec<_> = stop
            .into_iter()
            .map(|(rule, message)| finding(rule, Effect::Blocks, message))
            .collect();
        let asked = |time: &&jiff::civil::Time| {
            matches!(self.moment, Moment::Date(_)) || self.moment.local(zone).time() == **time
        };
        findings.extend(period.paused_times.iter().filter(asked).map(|time| {
            let message = format!("The run time {} {is} paused {during}", format_time(*time));
            finding("paused", Effect::Blocks, message)
        }));
        match (&period.status, &period.schedule) {
            (PeriodStatus::NotAdded | PeriodStatus::Removed, _) | (_, None) => {}
            (_, Some(OldSchedule::In(_) | OldSchedule::Kept(_))) => {
                let message =
                    "The schedule has since been changed or removed; these were its rules then";
                findings.push(finding("changed", Effect::Moves, message.to_owned()));
            }
            (_, Some(OldSchedule::Gone)) => {
                let message =
                    "The schedule has since been changed, and its rules of that time are not kept";
                findings.push(finding("history", Effect::Blocks, message.to_owned()));
            }
        }
        findings
    }

    fn no_record<R: RunHistory>(
        &self,
        zone: &Zone,
        span: &Range<Timestamp>,
        records: &mut R,
    ) -> Result<String, R::Error> {
        let scheduled = Timestamp::UNIX_EPOCH..self.now;
        let oldest =
            records.runs(RunSearch { queue: None, scheduled, newest_first: false, limit: 1 })?;
        let kept = match oldest.first().map(|run| run.scheduled_for) {
            None => "; the workflow's history holds no run at all".to_owned(),
            Some(at) if at >= span.end => {
                format!(
                    "; the workflow's history begins on {}",
                    ZonedTime::new(at, zone).in_words()
                )
            }
            Some(_) => String::new(),
        };
        let pruned = match span.start < later(self.now, -self.retention) {
            true => format!("; runs are kept for {}", sexton_time::format_duration(self.retention)),
            false => String::new(),
        };
        Ok(format!("By these rules it was due, but no run is on record{kept}{pruned}"))
    }

    /// The runs of the slots in `span`: their own, those that they were shifted into, and the
    /// record of a missed stretch that holds them.
    fn find_runs<R: RunHistory>(
        &self,
        trigger: &TriggerState,
        schedule: Option<&Schedule>,
        span: &Range<Timestamp>,
        records: &mut R,
    ) -> Result<Vec<Run>, R::Error> {
        let queue = Some(QueueId::of(trigger.key, QueueKind::Live));
        let mut search = |scheduled, newest_first, limit| {
            records.runs(RunSearch { queue, scheduled, newest_first, limit })
        };
        let second = SignedDuration::from_secs(1);
        let shifts = schedule.filter(|it| it.spec().calendar.shift != Shift::None);
        let shifts =
            shifts.into_iter().flat_map(|it| it.shifted(span.start, span.end, self.calendars));
        let mut places: Vec<_> =
            shifts.map(|it| it.to..later(it.to, it.last.duration_since(it.at) + second)).collect();
        let is_slot =
            schedule.is_none_or(|it| it.explain(self.moment, self.calendars).fires.is_some());
        places.extend(is_slot.then(|| span.clone()));

        let mut near = search(span.clone(), false, MAX_RUNS + 1)?;
        near.extend(search(span.end..later(span.end, YEAR), false, NEIGHBOURS)?);
        near.extend(search(later(span.start, -YEAR)..span.start, true, NEIGHBOURS)?);
        for place in places.iter().filter(|place| *place != span) {
            near.extend(search(place.clone(), false, MAX_RUNS + 1)?);
            near.extend(search(later(place.start, -YEAR)..place.start, true, 1)?);
        }
        near.retain(|run| {
            let misses = |place: &Range<Timestamp>| {
                run.stretch
                    .is_some_and(|it| run.scheduled_for < place.end && place.start <= it.last)
            };
            let own = span.contains(&run.scheduled_for)
                || run.stands_for.iter().any(|at| span.contains(at));
            run.slot().is_some() && (own || places.iter().any(misses))
        });
        Ok(near)
    }
}
