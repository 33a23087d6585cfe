//! What a deployed workflow really did at a time or on a date, or will do.
//!
//! Stored runs are believed first. Where there is no run, the trigger's history and its rules say
//! why. If the runs were pruned or the history is too short, the answer says so and does not guess.

mod summary;
#[cfg(test)]
mod tests;
mod trigger;

use std::ops::Range;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use sexton_core::{QueueId, QueueKind, Revision, Run, ScopedPause, WorkflowState};
use sexton_time::{Calendars, Moment, Zone};
use sexton_workflow::Workflow;

pub(crate) use self::trigger::schedule_during;
use crate::why::span;
use crate::{Preview, ScheduleWhy, WindowWhy};

/// How many runs an answer holds.
const MAX_RUNS: usize = 50;

/// Some of a workflow's runs, in order of `scheduled_for`.
#[derive(Clone, Debug)]
pub struct RunSearch {
    /// With `None`, searches every queue, leaving out successful probes.
    pub queue: Option<QueueId>,
    pub scheduled: Range<Timestamp>,
    pub newest_first: bool,
    pub limit: usize,
}

/// Access to one workflow's stored runs and definitions.
pub trait RunHistory {
    type Error;
    fn runs(&mut self, search: RunSearch) -> Result<Vec<Run>, Self::Error>;
    fn definition(&mut self, revision: Revision) -> Result<Arc<Workflow>, Self::Error>;
}

/// A question about a deployed workflow.
pub struct Inquiry<'a> {
    pub state: &'a WorkflowState,
    /// What the workflow now runs.
    pub current: &'a Workflow,
    pub calendars: &'a Calendars,
    /// When the company's calendars were last changed.
    pub calendars_changed: Option<Timestamp>,
    /// How long runs are kept.
    pub retention: SignedDuration,
    /// The pauses that hold the workflow's runs, now or later.
    pub pauses: Vec<ScopedPause<'a>>,
    /// Each schedule reads a date or a local time in its own zone.
    pub moment: Moment,
    /// Only this trigger.
    pub trigger: Option<&'a str>,
    pub now: Timestamp,
}

#[derive(Clone, Debug)]
pub struct Happened {
    /// The answer, in a sentence or two.
    pub summary: String,
    /// The runs of that time, and those that account for its slots, in order.
    pub runs: Vec<Run>,
    pub more_runs: bool,
    pub schedules: Vec<ScheduleWhy>,
    /// Only for the future: old windows are not kept, and a held run records its own reason.
    pub window: Option<WindowWhy>,
}

impl Inquiry<'_> {
    pub fn answer<R: RunHistory>(&self, records: &mut R) -> Result<Happened, R::Error> {
        let mut live = Preview::live(self.state, self.current, self.calendars);
        let asked = |id: &str| self.trigger.is_none_or(|wanted| wanted == id);
        live.retain(asked);
        let own_zone = self.current.zone();
        let zone = own_zone.filter(|_| live.schedules.is_empty()).unwrap_or_else(|| live.zone());
        let (mut runs, mut answers) = (Vec::new(), Vec::new());
        for trigger in self.state.triggers.iter().filter(|trigger| asked(&trigger.id)) {
            if let Some(answer) = self.answer_for(trigger, &live, records, &mut runs)? {
                answers.push(answer);
            }
        }
        runs.extend(self.unscheduled_runs(&zone, runs.is_empty(), records)?);
        runs.sort_by_key(|run| (run.scheduled_for, run.id));
        runs.dedup_by_key(|run| run.id);
        let more_runs = runs.len() > MAX_RUNS;
        runs.truncate(MAX_RUNS);

        let upcoming = answers.iter().filter_map(|answer| answer.first_upcoming).min();
        let window =
            live.window.filter(|_| upcoming.is_some() || self.span(&zone).start > self.now);
        let window = window.map(|window| live.ask_window(window, self.moment, upcoming));
        let summary = self.summary(&zone, (&runs, more_runs), &answers, window.as_ref());
        let schedules = answers.into_iter().map(|answer| answer.why).collect();
        Ok(Happened { summary, runs, more_runs, schedules, window })
    }

    fn span(&self, zone: &Zone) -> Range<Timestamp> {
        span(self.moment, zone)
    }

    /// The runs that no slot made. If nothing else was found, a time stands for its whole minute.
    fn unscheduled_runs<R: RunHistory>(
        &self,
        zone: &Zone,
        widen: bool,
        records: &mut R,
    ) -> Result<Vec<Run>, R::Error> {
        let mut scheduled = self.span(zone);
        if widen && scheduled.start.as_second() % 60 == 0 {
            scheduled.end = scheduled.end.max(later(scheduled.start, SignedDuration::from_mins(1)));
        }
        let search = |queue| RunSearch {
            queue,
            scheduled: scheduled.clone(),
            newest_first: false,
            limit: MAX_RUNS + 1,
        };
        let mut runs = Vec::new();
        match self.trigger.and_then(|id| self.state.triggers.iter().find(|it| it.id == id)) {
            Some(trigger) => {
                for kind in [QueueKind::Live, QueueKind::Replay] {
                    runs.extend(records.runs(search(Some(QueueId::of(trigger.key, kind))))?);
                }
            }
            None => runs = records.runs(search(None))?,
        }
        runs.retain(|run| run.slot().is_none());
        Ok(runs)
    }
}

fn later(at: Timestamp, by: SignedDuration) -> Timestamp {
    at.checked_add(by).unwrap_or(at)
}
