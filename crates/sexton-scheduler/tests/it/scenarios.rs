//! Random scenarios give the same runs through the store as in the simulator.
//!
//! `SEXTON_SEEDS=500` plays more.

use sexton_core::sim::{Backend, Simulation, play};
use sexton_core::{Input, Rules, RunView};
use sexton_scheduler::StoreBackend;
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;
use sexton_time::Calendars;

use crate::batch::{Batch, WORKFLOWS};
use crate::plot::Plot;
use crate::rig::Rig;

/// Without the ids, which messages hold too.
fn comparable(run: RunView) -> RunView {
    RunView { id: 0, rerun_of: run.rerun_of.and(Some(0)), message: None, ..run }
}

fn the_store_decides_as_the_simulator_does(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    let count = std::env::var("SEXTON_SEEDS").map_or(12, |count| count.parse().unwrap());
    for seed in 0..count {
        let Plot { save, scenario, text, .. } = Plot::new(seed);
        let simulation = Simulation::run(vec![save.clone()], Rules::default(), &scenario).unwrap();
        rig.sql("DELETE FROM accounts");
        scenario.allowance.into_iter().for_each(|allowance| rig.allow("", allowance));
        let mut stage = StoreBackend::new(&rig.store, &mut rig.decider);
        stage.forgetful = seed % 2 == 1;
        stage.set_calendars(Calendars::default(), scenario.from).unwrap();
        play(&mut stage, vec![save], &Calendars::default(), &scenario).unwrap();

        rig.now = scenario.until;
        let stored = rig.runs("flow");
        assert_eq!(stored.len(), simulation.runs().count(), "seed {seed}:\n{text}");
        for (stored, simulated) in stored.into_iter().zip(simulation.runs()) {
            assert_eq!(comparable(stored), comparable(simulated), "seed {seed}:\n{text}");
        }
        let deleted = rig.command("flow", Input::Delete).unwrap();
        assert!(deleted.workflow.is_none());
    }
}

/// The store makes several decisions at once, in another order than the simulator's, and scripts go
/// by the order of starts. So here every execution is alike, and only the first run is submitted.
fn the_store_keeps_items_waits_and_children_as_the_simulator_does(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    let count = std::env::var("SEXTON_SEEDS").map_or(25, |count| count.parse().unwrap());
    for seed in 0..count {
        let Batch { saves, mut scenario, text, .. } = Batch::new(seed);
        scenario.allowance = None;
        scenario.steps.values_mut().for_each(|script| script.truncate(1));
        scenario
            .events
            .retain(|event| event.at == scenario.from || !event.label.starts_with("submit"));
        scenario.events.retain(|event| event.label != "rerun" || seed == 0);
        let simulation = Simulation::run(saves.clone(), Rules::default(), &scenario).unwrap();
        let mut stage = StoreBackend::new(&rig.store, &mut rig.decider);
        stage.forgetful = seed % 2 == 1;
        play(&mut stage, saves, &Calendars::default(), &scenario).unwrap();

        rig.now = scenario.until;
        let outcome = |run: RunView| {
            let steps: Vec<_> =
                run.steps.iter().map(|it| (it.status, it.executions, it.items)).collect();
            format!(
                "{} {} {:?} {:?} {steps:?}",
                run.workflow, run.status, run.started_at, run.ended_at
            )
        };
        let stored = WORKFLOWS.iter().flat_map(|name| rig.runs(name));
        let mut both =
            [stored.map(outcome).collect::<Vec<_>>(), simulation.runs().map(outcome).collect()];
        both.iter_mut().for_each(|runs| runs.sort());
        assert_eq!(both[0], both[1], "seed {seed}:\n{text}");
        for name in WORKFLOWS {
            assert!(rig.command(name, Input::Delete).unwrap().workflow.is_none());
        }
    }
}

on_both_databases!(
    the_store_decides_as_the_simulator_does,
    the_store_keeps_items_waits_and_children_as_the_simulator_does,
);
