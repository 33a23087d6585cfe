//! What must hold, worked out from the plot's facts and the runs' records alone.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use sexton_core::{Cause, Effects, Gate, GateOutcome, Memory, NoticeKind, Phase, Run};
use sexton_workflow::{Overlap, Status};

use super::plot::{Fact, Plot, TRIGGERS};
use crate::backend::TestBackend;

const HOUR: SignedDuration = SignedDuration::from_hours(1);
const DAY: SignedDuration = SignedDuration::from_hours(24);

/// Counters agree with the runs, and no run starts past a limit that runs share.
pub fn after_each_decision(plot: &Plot) -> impl FnMut(&Memory, &Effects, Timestamp) + use<> {
    let (workflow, allowance) = (plot.save.workflow.clone(), plot.scenario.allowance);
    let places = workflow.max_concurrent_runs.or(workflow.concurrency_group.as_ref().map(|_| 1));
    let (mut spent, mut seen) = (BTreeMap::new(), BTreeSet::new());
    move |memory, effects, now| {
        let (runs, state) = (|| memory.first().runs(), &memory.first().state);
        for phase in Phase::ALL {
            let found = runs().filter(|run| run.phase() == Some(phase)).count();
            assert_eq!(state.count(&[phase]) as usize, found, "{phase:?} at {now}");
        }
        let started = || runs().filter(|run| run.status.is_started());
        assert!(places.is_none_or(|most| started().count() <= most as usize), "no place at {now}");
        let newcomers = started().filter(|run| seen.insert(run.id)).count();
        if let Some(allowance) = allowance {
            let spent: &mut u64 = spent.entry(now.strftime("%Y-%m").to_string()).or_default();
            *spent += effects.charges.iter().map(|charge| charge.usage.cost.0).sum::<u64>();
            let reserved: u64 = started().map(|run| (run.policy.budget() - run.usage).cost.0).sum();
            let fits = *spent < allowance.cost.0 && *spent + reserved <= allowance.cost.0;
            assert!(newcomers == 0 || fits, "a run started past the allowance at {now}");
        }
    }
}

pub fn in_the_end(plot: &Plot, backend: &TestBackend) {
    let mut runs: Vec<&Run> = backend.memory.runs().collect();
    runs.sort_by_key(|run| (run.started_at, run.ended_at, run.id));
    for (position, run) in runs.iter().enumerate() {
        assert!(run.status.is_ended(), "stuck: {run:#?}");
        let explained = run.reason.is_some() && run.message.is_some();
        assert_eq!(explained, run.status != Status::Succeeded, "{run:#?}");
        if let Some(start) = run.started_at {
            assert!(!is_held(plot, start), "started while held: {run:#?}");
            within_its_policy(plot, backend, run, start);
            let earlier = runs[..position]
                .iter()
                .filter(|it| it.started_at.is_some() && it.trigger == run.trigger);
            in_step_with(plot, earlier.copied().collect(), run, start);
        }
    }
    assert_eq!(backend.memory.wake_at(), None);
    runs.retain(|run| run.cause == Cause::Schedule);
    runs.sort_by_key(|run| run.scheduled_for);
    for (index, id) in TRIGGERS.into_iter().enumerate() {
        let records: Vec<_> =
            runs.iter().copied().filter(|run| run.trigger.as_deref() == Some(id)).collect();
        let slots = slots(plot, backend, index);
        match plot.shift.filter(|_| index == 0) {
            None => one_record_for_each(&slots, &records),
            Some(_) => none_twice_and_none_lost(plot, &slots, &records),
        }
    }
}

fn is_held(plot: &Plot, at: Timestamp) -> bool {
    let is_open =
        |(opens, closes), at: Timestamp| (opens..closes).contains(&(at.as_second() / 3600 % 24));
    let (mut paused, mut window, mut lifted_until) = (false, None, Timestamp::MIN);
    for (when, fact) in plot.facts.iter().take_while(|(when, _)| *when <= at) {
        match (fact, window) {
            (Fact::WorkflowPaused(now), _) => paused = *now,
            (Fact::Window(new), _) if *new != window => {
                (window, lifted_until) = (*new, Timestamp::MIN)
            }
            (Fact::Lift, Some(hours)) => {
                let minutes = (0..).map(|minutes| *when + SignedDuration::from_mins(minutes));
                lifted_until = minutes.into_iter().find(|at| is_open(hours, *at)).unwrap();
            }
            _ => {}
        }
    }
    paused || (window.is_some_and(|hours| !is_open(hours, at)) && at >= lifted_until)
}

fn within_its_policy(plot: &Plot, backend: &TestBackend, run: &Run, start: Timestamp) {
    let (policy, end) = (&run.policy, run.ended_at.unwrap());
    let replayed = matches!(run.cause, Cause::Backfill | Cause::Rerun);
    let approved =
        run.gates.iter().any(|it| (it.gate, it.verdict) == (Gate::Approval, GateOutcome::Passed));
    let crashed =
        plot.facts.iter().any(|(at, fact)| *fact == Fact::Down && (start..=end).contains(at));
    let steps = || backend.memory.workflow_of(run).unwrap().1.steps.iter().zip(run.steps.iter());
    let budget = policy.budget().cost;
    let past_budget = budget.0 > 0 && run.usage.cost >= budget;
    for (rule, holds) in [
        ("nothing starts early", run.scheduled_for <= start && start <= end),
        (
            "start_within",
            replayed || policy.start_within.is_none_or(|it| start < run.scheduled_for + it),
        ),
        ("confirm", approved == policy.confirm()),
        ("timeout", crashed || policy.timeout.is_none_or(|it| end <= start + it)),
        ("retries", (1..=policy.retries() + 1).contains(&run.attempts)),
        ("retry: false", steps().all(|(step, state)| !step.at_most_once || state.executions <= 1)),
        (
            "success",
            run.status != Status::Succeeded || steps().all(|(_, state)| state.status.is_done()),
        ),
        ("budget", !past_budget || !matches!(run.status, Status::Succeeded | Status::Failed)),
    ] {
        assert!(holds, "{rule}: {run:#?}");
    }
}

/// Overlap and caps, against the runs of the same trigger that started before.
fn in_step_with(plot: &Plot, earlier: Vec<&Run>, run: &Run, start: Timestamp) {
    let policy = &run.policy;
    if run.trigger.is_some() && policy.overlap() != Overlap::Allow {
        let overlapped =
            earlier.iter().find(|it| it.ended_at > Some(start) && it.started_at < Some(start));
        assert!(overlapped.is_none(), "{run:#?} overlaps {overlapped:#?}");
    }
    // A cap binds until an edit replaces it, and one that an edit brings counts from then on.
    let edited = |(at, fact): &(Timestamp, Fact)| {
        matches!(fact, Fact::Intervals(_))
            && *at > plot.scenario.from
            && (run.created_at..=start).contains(at)
    };
    if run.cause == Cause::Rerun || plot.facts.iter().any(edited) {
        return;
    }
    let capped = || earlier.iter().rev().take_while(|it| it.policy == run.policy);
    let caps = [
        policy.cooldown.map(|it| (1, it)),
        policy.max_per_hour.zip(Some(HOUR)),
        policy.max_per_day.zip(Some(DAY)),
    ];
    for (most, period) in caps.into_iter().flatten() {
        // A run that starts within a second of its slot counts as starting on it.
        let since = start - period + SignedDuration::from_secs(1);
        let starts = capped().filter(|it| it.started_at > Some(since)).count();
        assert!(starts < most as usize, "more than {most} in {period:#}: {run:#?}");
    }
}

/// The unshifted slots that a trigger had while it was active.
fn slots(plot: &Plot, backend: &TestBackend, index: usize) -> Vec<Timestamp> {
    let stops = backend.notices.iter().filter(|(_, notice)| {
        notice.kind == NoticeKind::TriggerStopped
            && notice.trigger.as_deref() == Some(TRIGGERS[index])
    });
    let (mut stops, mut facts) = (stops.peekable(), plot.facts.iter().peekable());
    let (mut interval, mut paused, mut disabled) = (None, false, false);
    let mut slots = Vec::new();
    for at in
        (0..).map(|units| plot.scenario.from + plot.unit * units).take_while(|at| *at < plot.end)
    {
        loop {
            // At one instant, runs end before the scenario's events happen.
            let next_fact = facts.peek().map_or(at, |(when, _)| at.min(*when));
            disabled |= stops.next_if(|(when, _)| *when <= next_fact).is_some();
            match facts.next_if(|(when, _)| *when <= at).map(|(_, fact)| fact) {
                Some(Fact::Intervals(new)) => {
                    (interval, disabled) = (new[index], disabled && *new == [None; 2])
                }
                Some(Fact::TriggerPaused(which, now)) if *which == index => {
                    (paused, disabled) = (*now, disabled && *now)
                }
                Some(_) => {}
                None => break,
            }
        }
        let due = interval.is_some_and(|it: SignedDuration| at.as_second() % it.as_secs() == 0);
        slots.extend((due && !paused && !disabled).then_some(at));
    }
    slots
}

fn span(record: &Run) -> (Timestamp, Timestamp, usize) {
    let (last, count) = record.stretch.map_or((record.scheduled_for, 1), |it| (it.last, it.count));
    (record.scheduled_for, last, count as usize)
}

fn one_record_for_each(slots: &[Timestamp], records: &[&Run]) {
    let mut rest = slots;
    for record in records {
        let (first, last, count) = span(record);
        let (own, later) = rest.split_at(count.min(rest.len()));
        assert_eq!((own.first(), own.last()), (Some(&first), Some(&last)), "{record:#?}");
        rest = later;
    }
    assert!(rest.is_empty(), "no record of {rest:?}");
}

/// With blackouts that come and go, only the days that none ever covered are certain to run.
fn none_twice_and_none_lost(plot: &Plot, slots: &[Timestamp], records: &[&Run]) {
    let mut known = BTreeSet::new();
    for record in records {
        let own: BTreeSet<_> = record.stands_for.iter().copied().chain(record.slot()).collect();
        assert!(own.into_iter().all(|slot| known.insert(slot)), "a slot came twice: {record:#?}");
    }
    let blocked = |slot: &Timestamp| {
        plot.facts.iter().any(
            |(_, fact)| matches!(fact, Fact::Blocked(day) if (*day..*day + DAY).contains(slot)),
        )
    };
    for slot in slots.iter().filter(|slot| !blocked(slot)) {
        let covers = |record: &&Run| (span(record).0..=span(record).1).contains(slot);
        assert!(records.iter().any(covers), "no record of {slot}");
    }
}
