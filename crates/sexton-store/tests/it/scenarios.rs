//! Random scenarios give the same runs through the store as in the simulator.
//!
//! `SEXTON_SEEDS=500` plays more.

use jiff::Timestamp;
use sexton_core::sim::{Simulation, Stage, play};
use sexton_core::{Action, Input, Node, Refusal, Rules, RunId, RunView, Unavailable, WorkflowId};
use sexton_store::testing::TestDatabase;
use sexton_store::{Appetite, Blackouts, Concerned, Error, Request, on_both_databases, params};
use sexton_time::Calendars;
use sexton_workflow::Status;

use crate::plot::Plot;
use crate::rig::{Rig, to};

struct StoreStage<'a> {
    rig: &'a mut Rig,
    /// Every pass loads all that it needs.
    forgetful: bool,
    workflow: WorkflowId,
    actions: Vec<Action>,
}

impl StoreStage<'_> {
    fn pass(&mut self, requests: &[Request], appetite: Appetite) -> Option<Refusal> {
        if self.forgetful {
            self.rig.forget();
        }
        let pass = self.rig.try_pass(requests, appetite).unwrap();
        self.actions.extend(pass.actions.into_iter().map(|(_, action)| action));
        let answer = pass.answers.into_iter().next()?;
        answer.map(|answer| self.workflow = answer.workflow.unwrap().id).err()
    }

    fn ids(&self, condition: &str, now: Timestamp) -> Vec<RunId> {
        let sql = format!("SELECT id FROM runs WHERE workflow_id = $1 AND {condition}");
        self.rig.read(|db| db.all(&sql, &params![self.workflow, now], |row| row.get(0)))
    }
}

impl Stage for StoreStage<'_> {
    fn decide(
        &mut self,
        node: Node<'_>,
        mut reports: Vec<Input>,
        mut command: Option<Input>,
        now: Timestamp,
    ) -> Result<(Vec<Action>, Option<Refusal>), Unavailable> {
        self.rig.now = now;
        // The store's ids have gaps.
        if let Some(Input::Rerun { run, .. }) = &mut command {
            let ids = self.ids("scheduled_for <= $2 ORDER BY id", now);
            *run = ids.get(*run as usize - 1).copied().unwrap_or(0);
        }
        // A scenario puts all that ends at an instant before its commands and its slots.
        reports.extend(
            self.ids("wake_at <= $2 ORDER BY wake_at, id", now).into_iter().map(Input::Wake),
        );
        let reports = reports.into_iter().map(|report| Request::report(self.workflow, report));
        let requests: Vec<_> = reports.chain(command.map(|input| to("flow", input))).collect();
        let refusal =
            (!requests.is_empty()).then(|| self.pass(&requests, Appetite::Passive)).flatten();
        if !node.passive {
            self.pass(&[], Appetite::All);
        }
        Ok((std::mem::take(&mut self.actions), refusal))
    }

    fn wake_at(&mut self) -> Result<Option<Timestamp>, Unavailable> {
        let outlook = self.rig.try_pass(&[], Appetite::Requests).unwrap().outlook;
        let state = self.rig.read(|db| db.workflow("flow")).unwrap().state;
        // The poll behind a wait list is left out: it is slow, and must not be needed.
        let own = if state.waits_for.is_some() { state.wake_at } else { outlook.workflows };
        Ok(own.into_iter().chain(outlook.runs).min())
    }

    fn set_calendars(&mut self, calendars: Calendars, now: Timestamp) -> Result<(), Unavailable> {
        self.rig.write(|db| {
            db.change_setting(|blackouts: &mut Blackouts| {
                blackouts.windows = (0..).zip(calendars.blackouts).collect();
                Ok::<_, Error>(())
            })?;
            db.wake_workflows(Concerned::OnCalendars, now)
        });
        Ok(())
    }

    fn oldest(&mut self, statuses: &[Status]) -> Result<Option<RunId>, Unavailable> {
        let statuses: Vec<_> = statuses.iter().map(|status| format!("'{status}'")).collect();
        let condition =
            format!("scheduled_for <= $2 AND status IN ({}) ORDER BY id", statuses.join(", "));
        Ok(self.ids(&condition, Timestamp::MAX).first().copied())
    }
}

/// Without the ids, which messages hold too.
fn comparable(run: RunView) -> RunView {
    RunView { id: 0, rerun_of: run.rerun_of.and(Some(0)), message: None, ..run }
}

fn the_store_decides_as_the_simulator_does(database: TestDatabase) {
    let mut rig = Rig::new(&database);
    let count = std::env::var("SEXTON_SEEDS").map_or(12, |count| count.parse().unwrap());
    for seed in 0..count {
        let Plot { save, scenario, text, .. } = Plot::new(seed);
        let simulation = Simulation::run(save.clone(), Rules::default(), &scenario).unwrap();
        rig.sql("DELETE FROM accounts");
        scenario.allowance.into_iter().for_each(|allowance| rig.allow("", allowance));
        let mut stage = StoreStage {
            rig: &mut rig,
            forgetful: seed % 2 == 1,
            workflow: 0,
            actions: Vec::new(),
        };
        stage.set_calendars(Calendars::default(), scenario.from).unwrap();
        play(&mut stage, save, &Calendars::default(), &scenario).unwrap();

        let stored = rig.runs("flow");
        assert_eq!(stored.len(), simulation.runs().count(), "seed {seed}:\n{text}");
        for (stored, simulated) in stored.into_iter().zip(simulation.runs()) {
            assert_eq!(comparable(stored), comparable(simulated), "seed {seed}:\n{text}");
        }
        let deleted = rig.command("flow", Input::Delete).unwrap();
        assert!(deleted.workflow.is_none());
    }
}

on_both_databases!(the_store_decides_as_the_simulator_does);
