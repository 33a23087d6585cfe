//! What happened, in a sentence or two.

use std::collections::BTreeMap;

use sexton_core::Run;
use sexton_time::Zone;
use sexton_workflow::Status;

use super::Inquiry;
use super::trigger::ScheduleAnswer;
use crate::why::in_words;
use crate::{WindowWhy, ZonedTime, pause_note};

/// What follows "the run" for each status.
fn outcome(status: Status) -> String {
    let words = status.to_string().replace('_', " ");
    match status {
        Status::Succeeded | Status::Failed | Status::TimedOut | Status::Expired => words,
        Status::OverBudget => format!("went {words}"),
        _ if status.is_ended() => format!("was {words}"),
        _ => format!("is {words}"),
    }
}

impl Inquiry<'_> {
    pub(super) fn summary(
        &self,
        zone: &Zone,
        (runs, more): (&[Run], bool),
        answers: &[ScheduleAnswer],
        window: Option<&WindowWhy>,
    ) -> String {
        let asked = in_words(self.moment, zone);
        let upcoming: u64 = answers.iter().map(|answer| answer.upcoming).sum();
        let first = answers.iter().filter_map(|answer| answer.first_upcoming).min();
        let past = match runs {
            [] => None,
            [run] => Some(self.of_run(run, zone)),
            _ if more => Some(format!("More than {} runs are on record for {asked}.", runs.len())),
            _ => {
                let mut counts = BTreeMap::<Status, usize>::new();
                for run in runs {
                    *counts.entry(run.shown_status(self.state)).or_default() += 1;
                }
                let counts = counts
                    .iter()
                    .map(|(status, count)| format!("{count} {status}").replace('_', " "));
                Some(format!(
                    "{} runs for {asked}: {}.",
                    runs.len(),
                    counts.collect::<Vec<_>>().join(", ")
                ))
            }
        };
        let Some(first) = first else {
            return past.unwrap_or_else(|| self.of_none(zone, answers));
        };
        let hold = match window {
            _ if self.state.missing_file().is_some() => ", but the workflow's file is missing",
            _ if let Some(note) = pause_note(&self.pauses, first, zone) => {
                &format!(", but is held while {note}")
            }
            Some(window) if !window.open && !self.is_lifted_at(first) => {
                ", but waits for the run window"
            }
            _ => "",
        };
        let at = ZonedTime::new(first, zone).in_words();
        match (past, upcoming) {
            (Some(past), 1) => format!("{past} One more is due on {at}{hold}."),
            (Some(past), _) => format!("{past} {upcoming} more are due, the next on {at}{hold}."),
            (None, 1) if hold.is_empty() => format!("It will run on {at}."),
            (None, 1) => format!("It is due on {at}{hold}."),
            (None, _) => format!("It is due {upcoming} times, first on {at}{hold}."),
        }
    }

    fn is_lifted_at(&self, at: jiff::Timestamp) -> bool {
        self.state.lift.as_ref().is_some_and(|lift| lift.until.is_none_or(|until| at < until))
    }

    fn of_run(&self, run: &Run, zone: &Zone) -> String {
        let view = run.view(self.current, self.state);
        let at = ZonedTime::new(run.scheduled_for, zone).in_words();
        let (span, outcome) = (self.span(zone), outcome(view.status));
        let lead = if run.stretch.is_some_and(|stretch| stretch.count > 1) {
            format!("It was missed, in a stretch that began on {at}.")
        } else if !span.contains(&run.scheduled_for) && !run.stands_for.is_empty() {
            format!("It was shifted into the run of {at}, which {outcome}.")
        } else {
            format!("The run of {at} {outcome}.")
        };
        [lead].into_iter().chain(view.message).collect::<Vec<_>>().join(" ")
    }

    fn of_none(&self, zone: &Zone, answers: &[ScheduleAnswer]) -> String {
        let (asked, is_past) = (in_words(self.moment, zone), self.span(zone).start <= self.now);
        // Prefer a gap in the history. The timing is the least helpful reason, so it comes last.
        let reasons = answers.iter().filter_map(|answer| answer.reason.as_ref());
        let reason =
            reasons.min_by_key(|reason| (reason.rule != "history", reason.rule == "timing"));
        let lead = match reason {
            _ if !is_past => format!("It will not run on {asked}."),
            Some(reason) if reason.rule != "history" => format!("It did not run on {asked}."),
            _ => format!("No run is on record for {asked}."),
        };
        match reason {
            Some(reason) => format!("{lead} {}.", reason.message),
            None if !answers.is_empty() => lead,
            None if self.state.main.is_none() => format!("{lead} The workflow is not deployed."),
            None => format!("{lead} It has no schedule."),
        }
    }
}
