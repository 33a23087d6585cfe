//! Plays thousands of random scenarios, and checks what must hold whatever happens.
//!
//! `SEXTON_SEEDS=100000` plays more. A failure prints its workflow and scenario.

mod batch;
mod contention;
mod control_flow;
mod installation;
mod invariants;
mod plot;
mod warnings;

use std::panic::{AssertUnwindSafe, catch_unwind};

use sexton_core::Rules;
use sexton_core::sim::play;
use sexton_time::Calendars;

use self::plot::Plot;
use crate::backend::TestBackend;

/// How many seeds a test plays that gets this share of them all.
fn seed_count(share: f64) -> usize {
    let all: f64 = std::env::var("SEXTON_SEEDS").map_or(2000.0, |count| count.parse().unwrap());
    (all * share) as usize
}

/// Checks a share of the seeds, from `first` on.
fn for_seeds(first: u64, share: f64, check: impl Fn(&Plot, u64)) {
    for seed in (first..).take(seed_count(share)) {
        let plot = Plot::new(seed);
        let checked = catch_unwind(AssertUnwindSafe(|| check(&plot, seed)));
        assert!(checked.is_ok(), "seed {seed}:\n{}", plot.text);
    }
}

fn played(plot: &Plot, prepare: impl FnOnce(&mut TestBackend)) -> TestBackend {
    let mut backend = TestBackend::new(Rules::default(), plot.scenario.allowance);
    backend.watcher = Box::new(invariants::after_each_decision(plot));
    prepare(&mut backend);
    play(&mut backend, vec![plot.save.clone()], &Calendars::default(), &plot.scenario).unwrap();
    invariants::in_the_end(plot, &backend);
    backend
}

#[test]
fn the_invariants_hold_in_the_simulator() {
    for_seeds(0, 0.5, |plot, _| drop(played(plot, |_| {})));
}

#[test]
fn the_invariants_hold_on_a_server_that_is_short_of_workers() {
    for_seeds(1 << 32, 0.5, |plot, seed| {
        played(plot, |backend| {
            (backend.batches_reports, backend.workers) = (true, [1, 2, 100][seed as usize % 3])
        });
    });
}

/// If an idle decision changes anything, a wake-up was missing.
#[test]
fn decisions_that_are_not_due_change_nothing() {
    for_seeds(2 << 32, 0.05, |plot, _| {
        let outcomes = |tick| -> Vec<_> {
            let backend = played(plot, |backend| backend.tick = tick);
            backend
                .memory
                .runs()
                .map(|run| (run.id, run.status, run.started_at, run.ended_at))
                .collect()
        };
        assert_eq!(outcomes(None), outcomes(Some(plot.unit)));
    });
}
