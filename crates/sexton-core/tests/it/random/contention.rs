//! Random scenarios in which several workflows contend for workers, places in concurrency groups
//! and an allowance.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use sexton_core::{Account, Allowance, Input, Pause, Phase, Reason, Run, RunId};
use sexton_workflow::Usage;

use super::installation::Installation;
use super::seed_count;
use crate::case::{deploying, time};

/// Each concurrency group, and how many started runs it may have.
const GROUPS: [(&str, usize); 2] = [("one", 1), ("two", 2)];
/// After this many minutes every workflow is resumed and undeployed, so that all runs must end.
const MINUTES: i64 = 40;

struct Contender {
    /// A position in [`GROUPS`].
    group: Option<usize>,
    most_started: Option<usize>,
    keys: String,
}

impl Contender {
    fn new(rng: &mut Rng) -> Self {
        let group = rng.choice([None, Some(0), Some(1), Some(1)]).unwrap();
        let most_started =
            group.map(|group| GROUPS[group].1).or(rng.bool().then(|| rng.usize(1..3)));
        let mut keys = format!("on: {{schedule: {{id: s, every: {}m}}}}", rng.u8(3..12));
        keys.extend(group.map(|group| format!(", concurrency_group: {}", GROUPS[group].0)));
        keys.extend(most_started.map(|most| format!(", max_concurrent_runs: {most}")));
        if rng.bool() {
            keys += ", steps: [{id: x, run: x}, {id: y, run: y, needs: []}]";
        }
        let overlap = rng.choice(["skip", "allow", "replace", "queue", "keep_latest"]).unwrap();
        let missed = rng.choice(["skip", "once", "all"]).unwrap();
        let mut policy = format!("overlap: {overlap}, missed: {missed}");
        for (odds, key) in [
            (2, format!("budget: {{output_tokens: {}}}", rng.u8(5..30))),
            (3, "retries: 1, retry_delay: 2m".into()),
            (5, "timeout: 5m".into()),
            (5, "start_within: 9m".into()),
            (6, "cooldown: 6m".into()),
            (6, "disable_after: 2".into()),
        ] {
            policy.extend((rng.u8(..odds) == 0).then(|| format!(", {key}")));
        }
        Self { group, most_started, keys: format!("{keys}, policy: {{{policy}}}") }
    }
}

struct Contest {
    contenders: Vec<Contender>,
    installation: Installation,
    /// Why runs have waited, over the whole scenario.
    waits: Vec<Reason>,
}

impl Contest {
    fn new(rng: &mut Rng) -> Self {
        let contenders: Vec<_> = (0..rng.u8(2..6)).map(|_| Contender::new(rng)).collect();
        let allowance =
            Allowance { tokens: rng.choice([0, 40, 70]).unwrap(), ..Default::default() };
        let account = Account { allowance, ..Account::default() };
        let workers = rng.choice([1, 2, 4, 100]).unwrap();
        let installation =
            Installation::new(contenders.len(), workers, account, time("00:00"), rng.fork());
        Self { contenders, installation, waits: Vec::new() }
    }

    fn play(&mut self, rng: &mut Rng) {
        let (count, by) = (self.contenders.len(), || "ana".to_owned());
        for workflow in 0..count {
            let save = deploying(&self.contenders[workflow].keys);
            self.decide(workflow, Some(Input::Save(Box::new(save))));
        }
        for minute in 1..MINUTES {
            let now = time("00:00") + SignedDuration::from_mins(minute);
            self.run_until(now);
            let active: Vec<_> =
                self.installation.active_runs().map(|(at, run)| (at, run.id)).collect();
            let (workflow, pause) =
                (rng.usize(..count), Pause { by: by(), why: None, since: now, until: None });
            let (workflow, command) = match (rng.u8(..16), rng.choice(active)) {
                (0..=3, _) => {
                    (workflow, Input::Submit { inputs: Default::default(), date: None, by: by() })
                }
                (4, _) => (workflow, Input::RunNow { trigger: "s".into(), by: by() }),
                (5, _) => (workflow, Input::PauseWorkflow(Some(pause))),
                (6 | 7, _) => (workflow, Input::PauseWorkflow(None)),
                (8, Some((workflow, run))) => (workflow, Input::Cancel { run, by: by() }),
                _ => continue,
            };
            self.decide(workflow, Some(command));
        }
        for workflow in 0..count {
            self.decide(workflow, Some(Input::PauseWorkflow(None)));
            self.decide(workflow, Some(Input::Undeploy { by: by() }));
        }
        self.run_until(time("6T00:00"));
        self.the_counts_are_back_at_zero();
    }

    /// Makes every decision that is due by `end`.
    fn run_until(&mut self, end: Timestamp) {
        for _ in 0..10_000 {
            let due = self.installation.next_due();
            if due.is_none_or(|(at, _)| at > self.installation.now) {
                self.nothing_waits_beside_a_free_place();
            }
            let Some((at, workflow)) = due.filter(|(at, _)| *at <= end) else {
                self.installation.now = end;
                return;
            };
            self.installation.now = at;
            self.decide(workflow, None);
        }
        panic!("the workflows keep waking each other at {}", self.installation.now);
    }

    fn decide(&mut self, workflow: usize, command: Option<Input>) -> Vec<RunId> {
        let started = self.installation.decide(workflow, command);
        self.no_limit_is_passed(!started.is_empty());
        for reason in self.installation.active_runs().filter_map(|(_, run)| run.reason) {
            if !self.waits.contains(&reason) {
                self.waits.push(reason);
            }
        }
        started
    }

    fn started_runs(&self) -> impl Iterator<Item = (usize, &Run)> {
        self.installation.active_runs().filter(|(_, run)| run.status.is_started())
    }

    fn no_limit_is_passed(&self, has_started_a_run: bool) {
        let Installation { store, running, workers, now, .. } = &self.installation;
        assert!(running.len() <= *workers, "more steps than workers at {now}");
        for (workflow, contender) in self.contenders.iter().enumerate() {
            let own = self.started_runs().filter(|(owner, _)| *owner == workflow).count();
            assert!(contender.most_started.is_none_or(|most| own <= most), "w{workflow} at {now}");
        }
        for (index, (name, most)) in GROUPS.into_iter().enumerate() {
            let members =
                self.started_runs().filter(|(at, _)| self.contenders[*at].group == Some(index));
            let (started, counted) =
                (members.count(), store.groups.get(name).map_or(0, |it| it.started));
            assert!(started <= most, "group {name} has {started} started runs at {now}");
            assert_eq!(counted as usize, started, "the count of group {name} at {now}");
        }
        let unspent = |(_, run): (_, &Run)| (run.policy.budget() - run.usage).output_tokens;
        let reserved: u64 = self.started_runs().map(unspent).sum();
        let (limit, spent) = (store.account.allowance.tokens, store.account.spent.output_tokens);
        assert_eq!(store.account.reserved.output_tokens, reserved, "the reservations at {now}");
        let fits = limit == 0 || spent + reserved <= limit;
        assert!(fits || !has_started_a_run, "a run started past the allowance at {now}");
    }

    /// Called when nothing more is due at this instant. If a decision that nobody asked for starts
    /// a run or a step, a wake-up was missing.
    fn nothing_waits_beside_a_free_place(&mut self) {
        let now = self.installation.now;
        for (name, most) in GROUPS {
            let group = self.installation.store.groups.get(name).cloned().unwrap_or_default();
            let is_full = group.started as usize == most;
            assert!(is_full || group.waiting.is_empty(), "{group:?} has a free place at {now}");
        }
        for workflow in 0..self.contenders.len() {
            let state = &self.installation.workflows[workflow].state;
            if state.count(&[Phase::Queued, Phase::Ready]) > 0 {
                let steps = self.installation.running.len();
                let started = self.decide(workflow, None);
                let is_idle = started.is_empty() && self.installation.running.len() == steps;
                assert!(is_idle, "w{workflow} could go on at {now}, and was not woken");
            }
        }
    }

    fn the_counts_are_back_at_zero(&mut self) {
        assert_eq!(self.installation.active_runs().next(), None, "a run never ended");
        assert_eq!(self.installation.next_due(), None);
        let Installation { store, workflows, .. } = &self.installation;
        for state in workflows.iter().map(|loaded| &loaded.state) {
            assert_eq!(
                (state.count(&Phase::ALL), &state.waits_for, state.starved_since),
                (0, &None, None)
            );
        }
        assert!(
            store.groups.values().all(|group| *group == Default::default()),
            "{:?}",
            store.groups
        );
        assert_eq!(store.account.reserved, Usage::default());
        assert_eq!(store.account.waiters, Default::default());
    }
}

#[test]
fn workflows_that_contend_pass_no_limit_and_leave_no_place_unused() {
    let mut waits = Vec::new();
    for seed in 0..seed_count(0.05).max(50) as u64 {
        let mut rng = Rng::with_seed(seed);
        let mut contest = Contest::new(&mut rng);
        let played = catch_unwind(AssertUnwindSafe(|| contest.play(&mut rng)));
        let workflows: Vec<_> = contest.contenders.iter().map(|it| it.keys.as_str()).collect();
        assert!(played.is_ok(), "seed {seed}:\n{}", workflows.join("\n"));
        waits.append(&mut contest.waits);
    }
    for reason in [Reason::NoWorker, Reason::MaxConcurrentRuns, Reason::Allowance] {
        assert!(waits.contains(&reason), "no scenario made a run wait for {reason}");
    }
}
