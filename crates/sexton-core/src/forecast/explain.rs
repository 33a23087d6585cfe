//! Reads a forecast: a deadline's state, its critical path, and in words what holds it up.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use sexton_time::format_duration;
use sexton_workflow::{Role, Status};

use super::history::RunRecord;
use super::present::Forecast;
use super::{DeadlineRecord, DeadlineState, Links, Plan, WorkflowSnapshot};
use crate::{Reason, TriggerStatus, after};

/// The past and the forecast of a set of workflows, which it names by position.
pub(super) struct Outlook<'a> {
    workflows: &'a [WorkflowSnapshot],
    forecast: &'a Forecast,
    positions: HashMap<&'a str, usize>,
    now: Timestamp,
}

pub(super) struct Explanation {
    pub message: String,
    /// The workflows that decide when it ends, upstream first and its own last.
    pub critical_path: Vec<String>,
    /// The one among them that holds it up.
    pub cause: Option<String>,
    pub expected_end: Option<Timestamp>,
    pub act_by: Option<Timestamp>,
    /// A `stop` step on the way has found nothing to do.
    pub is_stopped: bool,
}

/// A workflow on a critical path, with the run of it that counts.
#[derive(Clone, Copy)]
struct Leg<'a> {
    name: &'a str,
    /// `None` if there is no workflow of that name.
    workflow: Option<&'a WorkflowSnapshot>,
    run: Option<&'a RunRecord>,
}

impl Leg<'_> {
    fn success(&self) -> Option<Timestamp> {
        self.run.filter(|run| run.status == Status::Succeeded)?.ended_at
    }

    /// Of several that are needed, the greatest is waited for.
    fn lateness(&self) -> Timestamp {
        self.success().unwrap_or(Timestamp::MAX)
    }

    fn usual_length(&self) -> Option<SignedDuration> {
        self.workflow?.history.usual_length()
    }
}

/// To the minute, unless it is shorter than a few.
fn about(length: SignedDuration) -> String {
    let unit = if length.as_mins() >= 3 { 60 } else { 1 };
    format_duration(SignedDuration::from_secs((length.as_secs() + unit / 2) / unit * unit))
}

impl<'a> Outlook<'a> {
    pub fn new(workflows: &'a [WorkflowSnapshot], forecast: &'a Forecast, now: Timestamp) -> Self {
        let positions = workflows.iter().map(WorkflowSnapshot::name).zip(0..).collect();
        Self { workflows, forecast, positions, now }
    }

    pub fn runs(&self, workflow: usize) -> impl Iterator<Item = &'a RunRecord> + use<'a> {
        self.workflows[workflow].history.runs.iter().chain(&self.forecast.runs[workflow])
    }

    pub fn state_of(&self, workflow: usize, deadline: &DeadlineRecord) -> DeadlineState {
        match deadline.success(self.runs(workflow)) {
            _ if !deadline.is_undecided() => deadline.state,
            _ if self.now > deadline.due => DeadlineState::Missed,
            Some(at) if at <= deadline.due => DeadlineState::OnTrack,
            _ if self.forecast.reached < deadline.due => deadline.state,
            _ => DeadlineState::AtRisk,
        }
    }

    /// A workflow's first success on the way to a deadline, or else its latest run.
    fn leg(&self, name: &'a str, counts: impl Fn(&RunRecord) -> bool) -> Leg<'a> {
        let position = self.positions.get(name).copied();
        let runs = || position.into_iter().flat_map(|it| self.runs(it)).filter(|run| counts(run));
        let success =
            runs().filter(|run| run.status == Status::Succeeded).min_by_key(|run| run.ended_at);
        // One that was skipped says less than the run that was in its way.
        let telling = |run: &&RunRecord| {
            (
                run.is_forecast && run.id.is_some(),
                run.reason != Some(Reason::Overlap),
                run.scheduled_for,
                run.id,
            )
        };
        let run = success.or_else(|| runs().max_by_key(telling));
        Leg { name, workflow: position.map(|it| &self.workflows[it]), run }
    }

    /// Adds a leg to a path, after the legs that it has waited for. `seen` guards against loops.
    fn walk(
        &self,
        leg: Leg<'a>,
        trigger: Option<&str>,
        deadline: &DeadlineRecord,
        seen: &mut Vec<&'a str>,
        path: &mut Vec<Leg<'a>>,
    ) {
        seen.push(leg.name);
        if let Some(WorkflowSnapshot { member, .. }) = leg.workflow {
            let links = Links::of(member);
            let trigger = leg.run.map_or(trigger, |run| run.trigger.as_deref());
            let upstream: Vec<&str> = match (member.trigger(trigger), leg.run) {
                (Some(own), _) => {
                    own.after().iter().flat_map(|it| it.upstream()).map(String::as_str).collect()
                }
                (None, Some(_)) => Vec::new(),
                (None, None) if !links.follows.is_empty() => links.follows.clone(),
                (None, None) => {
                    let callers = self
                        .workflows
                        .iter()
                        .filter(|it| Links::of(&it.member).calls.contains(&leg.name));
                    callers.map(WorkflowSnapshot::name).collect()
                }
            };
            // What its steps wait for matters only once it has started.
            let started = leg.run.and_then(|run| run.started_at);
            let inner =
                links.awaits.iter().chain(&links.calls).copied().filter(|_| started.is_some());
            for (names, ends_after) in [(upstream, None), (inner.collect(), started)] {
                let legs = names.into_iter().filter(|name| !seen.contains(name));
                let legs = legs.map(|name| {
                    self.leg(name, |run| {
                        deadline.is_led_to_by(run)
                            || (ends_after.is_some() && run.date == deadline.date)
                    })
                });
                // A child that its `if` passed over has no run, and holds up nothing.
                let legs = legs.filter(|it| it.run.is_some() || !links.calls.contains(&it.name));
                let last =
                    legs.filter(|it| Some(it.lateness()) > ends_after).max_by_key(Leg::lateness);
                if let Some(last) =
                    last.filter(|it| it.success().is_some() || leg.success().is_none())
                {
                    self.walk(last, None, deadline, seen, path);
                }
            }
        }
        path.push(leg);
    }

    pub fn explain(&self, workflow: usize, deadline: &DeadlineRecord) -> Explanation {
        let snapshot = &self.workflows[workflow];
        let (own, trigger, mut path) = (
            self.leg(snapshot.name(), |run| deadline.is_for(run)),
            deadline.trigger.as_deref(),
            Vec::new(),
        );
        self.walk(own, trigger, deadline, &mut Vec::new(), &mut path);
        // What is said of a deadline is for its own project, so it goes no further than its version.
        let reach = snapshot.member.current.reach(Role::Viewer);
        let is_foreign =
            |leg: &Leg| leg.workflow.is_some_and(|it| !reach.contains(&it.member.state.project));
        let has_foreign = path.iter().any(is_foreign);
        path.retain(|leg| !is_foreign(leg));
        let zone =
            snapshot.member.current.zone_for(snapshot.member.trigger(trigger).map(|it| &**it));
        let clock = |at: Timestamp| {
            let (local, due) = (zone.to_datetime(at), zone.to_datetime(deadline.due));
            local
                .strftime(if local.date() == due.date() { "%R" } else { "%R on %a %-d %b" })
                .to_string()
        };
        let blocked = path.iter().position(|leg| leg.success().is_none());
        let slowest = || {
            let delays =
                path.iter().enumerate().filter_map(|(index, leg)| Some((self.delay(leg)?, index)));
            delays.max_by_key(|((by, _), _)| *by).map(|((_, words), index)| (index, words))
        };
        let cause = blocked.map(|index| (index, self.obstacle(&path[index]))).or_else(slowest);
        let rest = &path[cause.as_ref().map_or(0, |(index, _)| index + 1)..];
        let usual =
            |legs: &[Leg]| legs.iter().filter_map(Leg::usual_length).sum::<SignedDuration>();
        let mut sentences = vec![
            cause
                .as_ref()
                .map_or("The usual work does not fit.".into(), |(_, words)| words.clone()),
        ];

        sentences.extend(has_foreign.then(|| Plan::FOREIGN_CAUSE.into()));

        let (expected_end, is_over) = (own.success(), self.now > deadline.due);
        let ends = expected_end
            .filter(|at| *at > self.now)
            .map(|at| format!("will end at about {}", clock(at)));
        let names = rest.iter().map(|leg| leg.name).collect::<Vec<_>>().join(", then ");
        let takes = Some(usual(rest)).filter(|it| it.as_secs() > 0);
        let takes = takes.map(|it| {
            format!("{names} take{} {}", if rest.len() == 1 { "s" } else { "" }, about(it))
        });
        sentences.extend(match (takes, ends) {
            (Some(takes), Some(ends)) => Some(format!("{takes}, so it {ends}.")),
            (Some(takes), None) if expected_end.is_none() => Some(format!("After it, {takes}.")),
            (_, ends) => ends.map(|ends| format!("It {ends}.")),
        });
        if deadline.due <= deadline.slot {
            let slot = clock(deadline.slot);
            sentences = vec![format!(
                "The deadline comes before the slot at {slot} that leads to the run; \
                 count it from a later day with `days: 1`."
            )];
        }
        let offset = zone.to_offset_info(deadline.due);
        sentences.push(format!("Deadline {} {}.", clock(deadline.due), offset.abbreviation()));
        // A run that is blocked has all its work ahead. One that is only slow must end in time.
        let act_by = cause.as_ref().map(|(index, _)| {
            after(deadline.due, -usual(&path[index + usize::from(blocked.is_none())..]))
        });
        let is_open = cause.as_ref().is_some_and(|(index, _)| path[*index].lateness() > self.now);
        let act_by = act_by.filter(|_| is_open && !is_over && deadline.slot < deadline.due);
        sentences.extend(act_by.map(|at| {
            match (at < after(self.now, -SignedDuration::from_mins(1)), blocked) {
                (true, _) => format!("The latest time to act was {}.", clock(at)),
                (false, Some(_)) => format!("Act by {}.", clock(at)),
                (false, None) => format!("Act by {}, when it must have ended.", clock(at)),
            }
        }));
        let unknown = path.iter().filter(|leg| leg.run.is_none_or(|run| run.is_forecast));
        let unknown = unknown
            .filter_map(|leg| leg.workflow)
            .filter(|it| !it.history.unknown_steps(&it.member.current).is_empty());
        let unknown = unknown.map(WorkflowSnapshot::name).collect::<Vec<_>>().join(", ");
        sentences.extend(
            (!unknown.is_empty())
                .then(|| format!("Steps of {unknown} have no history, and count as instant.")),
        );
        Explanation {
            message: sentences.join(" "),
            critical_path: path.iter().map(|leg| leg.name.to_owned()).collect(),
            cause: cause.map(|(index, _)| path[index].name.to_owned()),
            expected_end,
            act_by,
            is_stopped: blocked.and_then(|index| path[index].run?.reason) == Some(Reason::Stopped),
        }
    }

    /// Why a leg does not succeed.
    fn obstacle(&self, leg: &Leg<'_>) -> String {
        let (name, Some(WorkflowSnapshot { member, has_node, .. })) = (leg.name, leg.workflow)
        else {
            return format!("There is no workflow named {}.", leg.name);
        };
        let Some(run) = leg.run else {
            let idle = member
                .state
                .defined(&member.current)
                .find(|(it, _)| !it.is_active() && it.status() != TriggerStatus::Ended);
            return match idle.map(|(it, _)| (&it.id, it.status())) {
                Some((id, TriggerStatus::NeedsAttention)) => {
                    format!("The trigger {id} of {name} needs attention.")
                }
                Some((id, status)) => format!("The trigger {id} of {name} is {status}."),
                None if member.state.missing_file().is_some() => {
                    format!("The file of {name} is missing.")
                }
                None if member.state.main.is_none() => format!("{name} is not deployed."),
                None => format!("{name} has no run for that date."),
            };
        };
        let why = run.message.as_deref().and_then(|it| it.lines().next()).unwrap_or_default();
        let (why, status) = (why.trim_end_matches('.'), run.status.to_string().replace('_', " "));
        match (run.status.is_ended(), run.is_forecast, run.id) {
            (true, false, Some(id)) => format!("Run {id} of {name} ended {status}: {why}."),
            (true, ..) => format!("{name} is expected to end {status}."),
            _ if !has_node => format!("{name} has no live node to run on."),
            _ if why.is_empty() => format!("{name} will not end in time."),
            _ => format!("{name} cannot go on: {why}."),
        }
    }

    /// By how much a leg that succeeds is later than usual, and that in words.
    fn delay(&self, leg: &Leg<'_>) -> Option<(SignedDuration, String)> {
        let (name, run) = (leg.name, leg.run?);
        let (start, end) = (run.started_at?, run.ended_at?);
        if run.id.is_none() && run.trigger.is_none() && run.parent.is_none() {
            return Some((
                SignedDuration::MAX,
                format!("{name} has not begun, and has no schedule."),
            ));
        }
        let waited = start.duration_since(run.scheduled_for);
        let why = run.waited_for.as_deref().unwrap_or_default();
        // A pause's message ends in a person's own words.
        let stop = if why.ends_with(char::is_alphanumeric) { "." } else { "" };
        let verb = if start > self.now { "will start" } else { "started" };
        let late = (waited.as_secs() > 0).then(|| {
            (
                waited,
                format!("{name} {verb} {} late. {why}{stop}", about(waited)).trim_end().to_owned(),
            )
        });
        let (length, so_far) = (end.duration_since(start), self.now.duration_since(start));
        let usual = leg.usual_length().unwrap_or_default();
        let words = match run.is_forecast {
            false => format!("took {}", about(length)),
            true if so_far > usual => format!("has been running for {}", about(so_far)),
            true => format!("will take {}", about(length)),
        };
        let usually = leg.usual_length().map(|it| format!(" (usually {})", about(it)));
        let slow = (length > usual)
            .then(|| (length - usual, format!("{name} {words}{}.", usually.unwrap_or_default())));
        late.into_iter().chain(slow).max_by_key(|(by, _)| *by)
    }
}
