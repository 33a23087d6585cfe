//! Draws a simulation day by day. Similar runs share a row, and identical days share a block.

use std::collections::BTreeMap;
use std::fmt::Write;

use anstyle::Style;
use jiff::civil::{Date, Time};
use jiff::{SignedDuration, Timestamp};
use sexton_core::sim::{Scenario, Simulation, wait_of};
use sexton_core::{Cause, Gate, GateOutcome, PauseReason, Reason, Run, RunView};
use sexton_time::{Zone, format_duration, format_time};
use sexton_workflow::{Status, Usage};

use crate::output::{count, safe, spending};
use crate::status::Tone;

/// On a day with more runs than this, similar runs share a row.
const MAX_ROWS: usize = 8;
/// A day's strip has a cell for each half hour.
const CELLS: usize = 48;
const CELL: SignedDuration = SignedDuration::from_mins(30);
const LABEL_WIDTH: usize = 25;

/// Returns the character for a cell of a day's strip. Where tones meet in a cell, the greatest is
/// shown.
fn sign(tone: Tone) -> char {
    match tone {
        Tone::Idle => '·',
        Tone::Waiting => '░',
        Tone::Running => '█',
        Tone::NotRun => 'x',
        Tone::Failed => '!',
    }
}

#[derive(PartialEq)]
struct Row {
    /// The time of its first run, and of its last.
    times: (Time, Time),
    trigger: String,
    outcome: String,
    cell: Tone,
    details: String,
}

#[derive(PartialEq)]
struct Day {
    strip: [Tone; CELLS],
    rows: Vec<Row>,
}

struct Timeline<'a> {
    simulation: &'a Simulation,
    zone: &'a Zone,
    until: Timestamp,
    days: BTreeMap<Date, Day>,
}

pub fn draw(
    runs: &[RunView],
    simulation: &Simulation,
    scenario: &Scenario,
    zone: &Zone,
    all: bool,
) -> String {
    let mut timeline = Timeline { simulation, zone, until: scenario.until, days: BTreeMap::new() };
    for event in scenario.events.iter().filter(|event| event.at < scenario.until) {
        let (time, outcome) = (timeline.time(event.at), format!("({})", event.label));
        let (trigger, details) = Default::default();
        let row = Row { times: (time, time), trigger, outcome, cell: Tone::Idle, details };
        timeline.day(event.at).rows.push(row);
    }
    let named = runs.iter().any(|run| run.trigger != runs[0].trigger);
    let date = |run: &RunView| zone.local(run.scheduled_for).date();
    for day in runs.chunk_by(|a, b| date(a) == date(b)) {
        day.iter().for_each(|run| timeline.mark(run));
        for alike in group_runs(day, simulation, all) {
            let row = timeline.row(&alike, named);
            timeline.day(alike[0].scheduled_for).rows.push(row);
        }
    }
    timeline.days.values_mut().for_each(|day| day.rows.sort_by_key(|row| row.times.0));

    let [from, until] = [scenario.from, scenario.until]
        .map(|it| zone.local(it).strftime("%a %-d %b %Y %H:%M").to_string());
    let name = match &simulation.memory.workflows[..] {
        [only] => safe(&only.state.name).into_owned(),
        all => count(all.len(), "workflow"),
    };
    let bold = Style::new().bold();
    format!("{bold}{name}{bold:#}, {from} to {until} ({})\n{}", zone.name(), timeline.text(all))
}

/// Groups a day's runs into rows: one row each if they are few, else one for each trigger and
/// outcome.
fn group_runs<'a>(day: &'a [RunView], simulation: &Simulation, all: bool) -> Vec<Vec<&'a RunView>> {
    if all || day.len() <= MAX_ROWS {
        return day.iter().map(|run| vec![run]).collect();
    }
    let kind = |run: &RunView| {
        let waited = run.started_at.is_some_and(|at| at > run.scheduled_for);
        let waited = waited.then(|| simulation.memory.run(run.id).and_then(waited_for));
        (run.status, run.reason, run.cause, waited, run.attempts > 1, run.stands_for.is_some())
    };
    let mut groups: Vec<Vec<&RunView>> = Vec::new();
    let mut of_trigger = BTreeMap::<_, Vec<usize>>::new();
    for run in day {
        let places = of_trigger.entry((&run.workflow, &run.trigger)).or_default();
        match places.iter().find(|place| kind(groups[**place][0]) == kind(run)) {
            Some(place) => groups[*place].push(run),
            None => {
                places.push(groups.len());
                groups.push(vec![run]);
            }
        }
    }
    groups
}

impl Timeline<'_> {
    fn time(&self, at: Timestamp) -> Time {
        let time = self.zone.local(at).time();
        jiff::civil::time(time.hour(), time.minute(), time.second(), 0)
    }

    fn day(&mut self, at: Timestamp) -> &mut Day {
        let idle = || Day { strip: [Tone::Idle; CELLS], rows: Vec::new() };
        self.days.entry(self.zone.local(at).date()).or_insert_with(idle)
    }

    fn mark(&mut self, run: &RunView) {
        let end = run.ended_at.unwrap_or(self.until);
        let (slot, start) = (run.scheduled_for, run.started_at);
        if run.cause != Cause::Backfill && run.reason != Some(Reason::Late) {
            self.paint(slot, start.unwrap_or(end), Tone::Waiting);
        }
        let cell = Tone::from(run.status);
        match start {
            Some(start) => {
                self.paint(start, end, Tone::Running);
                self.dot(if cell == Tone::Running { start } else { end }, cell);
            }
            None => self.dot(slot, cell),
        }
    }

    fn paint(&mut self, mut from: Timestamp, until: Timestamp, cell: Tone) {
        let Ok(last) = until.checked_sub(SignedDuration::from_nanos(1)) else { return };
        while from <= last {
            self.dot(from, cell);
            from = from
                .checked_add(CELL)
                .map_or(until, |next| if from < last { next.min(last) } else { next });
        }
    }

    fn dot(&mut self, at: Timestamp, cell: Tone) {
        let time = self.zone.local(at).time();
        let shown = &mut self.day(at).strip[time.hour() as usize * 2 + time.minute() as usize / 30];
        *shown = cell.max(*shown);
    }

    fn row(&self, alike: &[&RunView], named: bool) -> Row {
        let (first, last) = (alike[0], alike[alike.len() - 1]);
        let records = || alike.iter().filter_map(|run| self.simulation.memory.run(run.id));
        let mut details = Vec::new();
        if matches!(first.cause, Cause::RunNow | Cause::Backfill | Cause::Probe) {
            details.push(<&str>::from(first.cause).replace('_', " "));
        }
        details
            .extend(first.parent.as_ref().map(|parent| format!("called by {}", parent.workflow)));
        if first.date != self.zone.local(first.scheduled_for).date() {
            details.push(first.date.strftime("for %-d %b").to_string());
        }
        if let Some(slots) = &first.stands_for {
            let mut days: Vec<_> = slots
                .iter()
                .map(|at| self.zone.local(*at).strftime("%-d %b").to_string())
                .collect();
            days.dedup();
            details.push(format!("stands for {}", days.join(", ")));
        }
        let waits = alike.iter().filter_map(|run| wait_of(run, self.until));
        if let Some(wait) = duration_range(waits).filter(|_| first.started_at.is_some()) {
            let why = records().next().and_then(waited_for).unwrap_or_default();
            details.push(format!("waited {wait}{why}"));
        }
        let lengths =
            alike.iter().filter_map(|run| Some(run.ended_at?.duration_since(run.started_at?)));
        details.extend(duration_range(lengths).map(|length| format!("took {length}")));
        details.extend((first.attempts > 1).then(|| format!("{} attempts", first.attempts)));
        details.extend(spending(records().fold(Usage::default(), |sum, run| sum + run.usage)));
        details.extend(records().next().and_then(|run| self.explain(first, run)));

        let slots: u64 = alike.iter().map(|run| run.count.unwrap_or(1)).sum();
        let trigger = match self.simulation.memory.workflows.len() {
            1 if named => first.trigger.as_deref().unwrap_or("submitted"),
            1 => "",
            _ => &first.workflow,
        };
        Row {
            times: (self.time(first.scheduled_for), self.time(last.scheduled_for)),
            trigger: trigger.into(),
            outcome: if slots > 1 {
                format!("{slots} {}", first.status)
            } else {
                first.status.to_string()
            },
            cell: Tone::from(first.status),
            details: details.join("; "),
        }
    }

    /// Returns the run's message, reworded where it names run ids, which a timeline does not show.
    fn explain(&self, view: &RunView, run: &Run) -> Option<String> {
        Some(match (view.status, view.reason?, run.stretch) {
            (Status::Skipped, Reason::Overlap, _) => "An earlier run was still active.".into(),
            (Status::Replaced, ..) => "A newer run took its place.".into(),
            (.., Some(stretch)) if stretch.count > 1 => {
                let last = self.zone.local(stretch.last).strftime("%a %-d %b %H:%M").to_string();
                view.message.as_ref()?.replace(&stretch.last.to_string(), &last)
            }
            _ => view.message.clone()?,
        })
    }

    fn text(&self, all: bool) -> String {
        let mut text = String::new();
        if self.days.is_empty() {
            return text;
        }
        let (bold, dim) = (Style::new().bold(), Style::new().dimmed());
        let ruler: String = (0..24).step_by(3).map(|hour| format!("{hour:<6}")).collect();
        let _ = writeln!(text, "\n{:LABEL_WIDTH$}{dim}{}{dim:#}", "", ruler.trim_end());
        let times = |row: &Row| match row.times {
            (first, last) if first == last => format_time(first),
            (first, last) => format!("{}-{}", format_time(first), format_time(last)),
        };
        let rows = || self.days.values().flat_map(|day| &day.rows);
        let width = |of: &dyn Fn(&Row) -> usize| rows().map(of).max().unwrap_or(0);
        let time_width = width(&|row| times(row).len());
        let trigger_width =
            width(&|row| row.trigger.chars().count() + if row.trigger.is_empty() { 0 } else { 2 });
        let outcome_width =
            width(&|row| if row.details.is_empty() { 0 } else { row.outcome.len() });

        let days: Vec<_> = self.days.iter().collect();
        let same = |a: &(&Date, &Day), b: &(&Date, &Day)| {
            !all && a.0.tomorrow().ok() == Some(*b.0) && a.1 == b.1
        };
        for block in days.chunk_by(same) {
            let ((first, day), (last, _)) = (block[0], block[block.len() - 1]);
            let label = match block.len() {
                1 => first.strftime("%a %e %b").to_string(),
                _ => format!("{} - {}", first.strftime("%a %e %b"), last.strftime("%a %e %b")),
            };
            let _ = write!(text, "{bold}{label:LABEL_WIDTH$}{bold:#}");
            for cells in day.strip.chunk_by(Tone::eq) {
                let (style, sign) = (cells[0].style(), sign(cells[0]));
                let _ = write!(text, "{style}{}{style:#}", sign.to_string().repeat(cells.len()));
            }
            text +=
                &if block.len() > 1 { format!("  {} days\n", block.len()) } else { "\n".into() };
            for row in &day.rows {
                let (time, style) = (times(row), row.cell.style());
                let (trigger, outcome) = (safe(&row.trigger), safe(&row.outcome));
                let gap = " ".repeat(outcome_width.saturating_sub(outcome.len()));
                let line = format!(
                    "  {time:time_width$}  {trigger:trigger_width$}{style}{outcome}{style:#}{gap}  {}",
                    safe(&row.details)
                );
                let _ = writeln!(text, "{}", line.trim_end());
            }
        }
        let _ = writeln!(
            text,
            "{:LABEL_WIDTH$}{dim}█ running  ░ waiting  x did not run  ! failed{dim:#}",
            ""
        );
        text
    }
}

/// `5m`, or `5m to 20m`.
fn duration_range(lengths: impl Iterator<Item = SignedDuration> + Clone) -> Option<String> {
    let [least, most] = [lengths.clone().min()?, lengths.max()?].map(format_duration);
    Some(if least == most { most } else { format!("{least} to {most}") })
}

/// Names what delayed a run's start, as words to follow "waited 5m".
fn waited_for(run: &Run) -> Option<String> {
    let mut causes = Vec::new();
    for note in &run.gates {
        let cause = match (note.gate, note.verdict) {
            (Gate::Missed, GateOutcome::Passed) => "the server",
            (_, GateOutcome::Passed | GateOutcome::Ended) | (Gate::Inputs, _) => continue,
            (Gate::Missed, _) => "its jitter",
            (Gate::Overlap, _) if run.created_at == run.started_at? => continue,
            (Gate::Overlap, _) => "its turn",
            (Gate::Approval, _) => "approval",
            (Gate::Holds, _) if note.pause_reason == Some(PauseReason::RunWindow) => {
                "the run window"
            }
            (Gate::Holds, _) => "a pause to end",
            (Gate::Caps, _) => "a cap",
            (Gate::Room, _) => "room",
            (Gate::Allowance, _) => "the allowance",
        };
        if !causes.contains(&cause) {
            causes.push(cause);
        }
    }
    (!causes.is_empty()).then(|| format!(" for {}", causes.join(" and ")))
}
