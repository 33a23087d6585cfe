//! Fills a stopped server's database by making real decisions on a virtual clock.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use sexton_core::{Action, Input, Outcome, Report, Save};
use sexton_scheduler::{Batch, Command, Decider, PassScope, Request};
use sexton_store::NodeInfo;
use sexton_workflow::Context;

use crate::server::Server;

const BATCH: usize = 2000;

pub const HOUR: SignedDuration = SignedDuration::from_hours(1);

/// The slots of `@hourly` in the last `count` hours, oldest first.
pub fn past_hours(count: usize) -> Vec<Timestamp> {
    let last = Timestamp::from_second(Timestamp::now().as_second() / 3600 * 3600).unwrap();
    (0..count as i32).rev().map(|ago| last - HOUR * ago).collect()
}

pub struct Seeder(Decider);

impl Seeder {
    /// Stops the server, lets `fill` have its database, and leaves it stopped.
    pub fn fill(server: &mut Server, fill: impl FnOnce(&mut Self)) {
        server.signal("TERM");
        server.wait();
        let store = Arc::new(server.store());
        let mut seeder = Self(Decider::join(store, NodeInfo::default(), Timestamp::now()).unwrap());
        fill(&mut seeder);
        seeder.0.leave().unwrap();
    }

    /// Deploys the workflows `{prefix}0`, `{prefix}1` and so on.
    pub fn deploy(
        &mut self,
        prefix: &str,
        count: usize,
        now: Timestamp,
        text: impl Fn(usize) -> String,
    ) {
        let calendars = Default::default();
        let saves = (0..count).map(|number| {
            let (name, source) = (format!("{prefix}{number}"), text(number));
            let context =
                Context { name: &name, calendars: &calendars, limits: Default::default(), now };
            let document = sexton_workflow::read(&source, &context).unwrap();
            let save = Save {
                source: source.into(),
                ..Save::deploying(document.workflow.into(), document.run_window)
            };
            (name, Input::Save(Box::new(save)))
        });
        self.command(saves, now);
    }

    pub fn submit(&mut self, workflow: &str, count: usize) {
        let input = Input::Submit { inputs: Default::default(), date: None, by: "bench".into() };
        self.command(std::iter::repeat_n((workflow.to_owned(), input), count), Timestamp::now());
    }

    pub fn command(&mut self, commands: impl Iterator<Item = (String, Input)>, now: Timestamp) {
        let mut requests = commands.map(|(workflow, input)| {
            Request::command(Command { workflow, ..Command::default() }, input)
        });
        while let batch = Vec::from_iter(requests.by_ref().take(BATCH))
            && !batch.is_empty()
        {
            let pass = self.pass(&batch, PassScope::Requests, now);
            assert!(pass.answers.iter().all(Result::is_ok) && pass.actions.is_empty());
        }
    }

    /// Does all that is due at `now`. Each step ends at once, and one in fifty fails.
    pub fn play(&mut self, now: Timestamp) {
        let mut reports = Vec::new();
        while let pass = self.pass(&reports, PassScope::Workers, now)
            && pass.worked
        {
            reports.clear();
            for (workflow, action) in pass.actions {
                let Action::Start(start) = action else { continue };
                let outcome = match sexton_core::fingerprint(&start.execution.run.to_le_bytes())
                    % 50
                {
                    0 => {
                        Outcome::Failed { reason: "exit_code", message: "it exited with 1".into() }
                    }
                    _ => Outcome::Succeeded(Default::default()),
                };
                reports.push(Request::report(
                    workflow,
                    Input::Finished(start.execution, Report { outcome, usage: None }),
                ));
            }
        }
    }

    fn pass(
        &mut self,
        requests: &[Request],
        scope: PassScope,
        now: Timestamp,
    ) -> sexton_scheduler::Pass {
        let batch = Batch {
            all_or_nothing: false,
            requests,
            logs: &[],
            now,
            workers: BATCH,
            reserve: None,
            scope,
            most: BATCH,
            renew: false,
        };
        self.0.pass(&batch).unwrap()
    }
}
