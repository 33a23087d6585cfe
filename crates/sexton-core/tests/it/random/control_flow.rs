//! What must hold for items, `finally` and child runs, whatever happens.

use std::collections::{BTreeMap, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};

use jiff::{SignedDuration, Timestamp};
use sexton_core::sim::play;
use sexton_core::{Action, Effects, Memory, Rules, Run, RunId, Stage, StepStatus};
use sexton_time::Calendars;
use sexton_workflow::Status;

use super::batch::Batch;
use super::seed_count;
use crate::backend::TestBackend;

/// A run, the position of a step, and the index of an item.
type Task = (RunId, usize, Option<u32>);

fn for_seeds(first: u64, share: f64, check: impl Fn(&Batch, u64)) {
    for seed in (first..).take(seed_count(share)) {
        let batch = Batch::new(seed);
        let checked = catch_unwind(AssertUnwindSafe(|| check(&batch, seed)));
        assert!(checked.is_ok(), "seed {seed}:\n{}", batch.text);
    }
}

fn parent_of<'a>(memory: &'a Memory, run: &Run) -> Option<&'a Run> {
    memory.run(run.parent.as_ref()?.requester.execution.run)
}

/// Follows each action from outside: it may start again only after an execution that did not
/// succeed, in this run or in one that it goes on from. And no child outlives its parent.
fn after_each_decision() -> impl FnMut(&Memory, &Effects, Timestamp) {
    let mut latest: HashMap<Task, StepStatus> = HashMap::new();
    move |memory, effects, now| {
        for it in &effects.executions {
            latest.insert((it.id.run, it.id.step, it.id.item), it.status);
        }
        for action in &effects.actions {
            let Action::Start(start) = action else { continue };
            let (id, step) = (start.execution, start.step());
            let is_list = step.for_each.is_some() && id.item.is_none();
            if start.stage != Stage::Begin || !step.is_action() || is_list {
                continue;
            }
            let before = latest.insert((id.run, id.step, id.item), StepStatus::Running);
            assert!(before.is_none() || !step.at_most_once, "{id:?} has `retry: false`, at {now}");
            let earlier = start.continues.iter().filter(|_| !step.finally);
            let earlier = earlier.map(|run| latest.get(&(*run, id.step, id.item)).copied());
            for status in earlier.chain([before]).flatten() {
                let is_repeat = matches!(status, StepStatus::Running | StepStatus::Succeeded);
                assert!(!is_repeat, "{id:?} starts again after {status}, at {now}");
            }
        }
        for run in memory.workflows.iter().flat_map(|loaded| loaded.runs()) {
            let is_orphan = parent_of(memory, run).is_some_and(|parent| parent.status.is_ended());
            assert!(
                run.status.is_ended() || !is_orphan,
                "run {} outlives its parent, at {now}",
                run.id
            );
        }
    }
}

fn in_the_end(batch: &Batch, memory: &Memory, finally_starts: &BTreeMap<RunId, u32>) {
    assert_eq!(memory.wake_at(), None);
    for run in memory.runs() {
        let (view, (_, workflow)) = (memory.view(run).unwrap(), memory.workflow_of(run).unwrap());
        assert!(view.ended, "stuck: {run:#?}");
        assert_eq!(run.reason.is_some(), run.status != Status::Succeeded, "{run:#?}");
        assert!(view.steps.iter().all(|step| step.status.is_ended()), "{view:#?}");
        for (step, shown) in workflow.steps.iter().zip(&view.steps) {
            let is_done = shown.status.is_done() || step.allow_failure;
            assert!(is_done || run.status != Status::Succeeded, "{view:#?}");
            let counts = shown.items.iter();
            assert!(counts.clone().all(|it| it.active == 0), "{view:#?}");
            assert!(
                counts.clone().all(|it| it.pending + it.done + it.failed == it.total),
                "{view:#?}"
            );
            let is_whole = counts.clone().all(|it| it.done == it.total);
            assert!(is_whole || shown.status != StepStatus::Succeeded, "{view:#?}");
        }
        let has_finally = run.started_at.is_some() && workflow.steps.iter().any(|it| it.finally);
        let starts = finally_starts.get(&run.id).copied().unwrap_or(0);
        assert_eq!(starts, u32::from(has_finally), "finally: {run:#?}");
        // Only a second cancel keeps one of its steps from being executed.
        let mut finally = workflow.steps.iter().zip(&view.steps).filter(|(step, _)| step.finally);
        let is_complete = finally.all(|(_, shown)| shown.status != StepStatus::NotRun);
        assert!(is_complete || !has_finally || batch.cancels > 1, "{view:#?}");
    }
}

fn played(batch: &Batch, prepare: impl FnOnce(&mut TestBackend)) -> TestBackend {
    let mut backend = TestBackend::new(Rules::default(), batch.scenario.allowance);
    let finally_starts = std::rc::Rc::new(std::cell::RefCell::new(BTreeMap::new()));
    let (mut check, counts) = (after_each_decision(), finally_starts.clone());
    let mut in_finally = Vec::new();
    backend.watcher = Box::new(move |memory, effects, now| {
        check(memory, effects, now);
        let live = memory.workflows.iter().flat_map(|loaded| loaded.runs());
        let current: Vec<_> = live.filter(|run| run.finally.is_some()).map(|run| run.id).collect();
        for run in current.iter().filter(|run| !in_finally.contains(*run)) {
            *counts.borrow_mut().entry(*run).or_default() += 1;
        }
        in_finally = current;
    });
    prepare(&mut backend);
    play(&mut backend, batch.saves.clone(), &Calendars::default(), &batch.scenario).unwrap();
    in_the_end(batch, &backend.memory, &finally_starts.borrow());
    backend
}

#[test]
fn the_invariants_hold_in_the_simulator() {
    for_seeds(0, 0.5, |batch, _| drop(played(batch, |_| {})));
}

#[test]
fn the_invariants_hold_on_a_server_that_is_short_of_workers() {
    for_seeds(1 << 32, 0.5, |batch, seed| {
        played(batch, |backend| {
            (backend.batches_reports, backend.workers) = (true, [1, 2, 100][seed as usize % 3])
        });
    });
}

/// If an idle decision changes anything, a wake-up was missing.
#[test]
fn decisions_that_are_not_due_change_nothing() {
    for_seeds(2 << 32, 0.05, |batch, _| {
        let outcomes = |tick| -> Vec<_> {
            let backend = played(batch, |backend| backend.tick = tick);
            backend.memory.runs().map(|run| (run.id, run.status, run.ended_at)).collect()
        };
        assert_eq!(outcomes(None), outcomes(Some(SignedDuration::from_secs(3630))));
    });
}
