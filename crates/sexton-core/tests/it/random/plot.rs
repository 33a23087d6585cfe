//! Makes a random workflow and scenario from a seed. The store's tests use it too.
//!
//! Everything happens on whole units of time, so that many things happen at one instant. In the end
//! every hold is taken away and every trigger paused, after which all runs must come to an end.

use std::fmt::Write;
use std::sync::Arc;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use sexton_core::sim::{Event, EventKind, Scenario};
use sexton_core::{Input, Save};
use sexton_time::{Calendars, Zone};
use sexton_workflow::{Context, Limits};

/// A Wednesday evening, four days before allowances renew.
const FROM: &str = "2027-01-27T22:00:00Z";
/// In units.
const LENGTH: i64 = 192;
pub const TRIGGERS: [&str; 2] = ["a", "b"];

/// What the invariants need to know of an event.
#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    /// Each trigger's interval, if it has been deployed.
    Intervals([Option<SignedDuration>; 2]),
    TriggerPaused(usize, bool),
    WorkflowPaused(bool),
    /// The hours of each day in which it is open.
    Window(Option<(i64, i64)>),
    Lift,
    /// A day that a blackout has covered at some time.
    Blocked(Timestamp),
    Down,
}

pub struct Plot {
    pub save: Save,
    pub scenario: Scenario,
    pub facts: Vec<(Timestamp, Fact)>,
    /// When the triggers are paused for good.
    pub end: Timestamp,
    pub unit: SignedDuration,
    /// The `shift` of trigger `a`, if it skips on blackouts.
    pub shift: Option<&'static str>,
    /// The workflow and the scenario, to play again with `sexton simulate`.
    pub text: String,
}

struct Author {
    rng: Rng,
    from: Timestamp,
    unit: SignedDuration,
    shift: Option<&'static str>,
    /// What stays the same in every version.
    fixed: String,
    intervals: [Option<SignedDuration>; 2],
    facts: Vec<(Timestamp, Fact)>,
    events: String,
    reruns: Vec<Event>,
}

impl Plot {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (from, by_hours) = (FROM.parse().unwrap(), rng.bool());
        let unit = SignedDuration::from_mins(if by_hours { 60 } else { 1 });
        let shifts = [None, Some("none"), Some("next_business_day"), Some("previous_business_day")];
        let shift = shifts[rng.usize(..4)].filter(|_| by_hours);
        let (fixed, intervals, facts, events, reruns) = Default::default();
        let mut author = Author { rng, from, unit, shift, fixed, intervals, facts, events, reruns };
        let places = author.maybe(4, |it| format!("max_concurrent_runs: {}, ", it.rng.u8(1..3)));
        author.fixed = places + &author.maybe(8, |_| "concurrency_group: g, ".into());
        let workflow = author.workflow(from);
        let scenario = author.scenario();
        let text = format!("{workflow}\n---\n{scenario}");

        let calendars = Calendars::default();
        let context =
            Context { name: "flow", calendars: &calendars, limits: Limits::default(), now: from };
        let document =
            sexton_workflow::read(&workflow, &context).unwrap_or_else(|it| panic!("{it}\n{text}"));
        let scenario = Scenario::read(&scenario, &[&document.workflow], &Zone::utc(), &context);
        let mut scenario = scenario.unwrap_or_else(|it| panic!("{it}\n{text}"));
        scenario.events.append(&mut author.reruns);
        scenario.events.sort_by_key(|event| event.at);
        let save = Save::deploying(Arc::new(document.workflow), document.run_window);
        Self { save, scenario, end: author.at(LENGTH), facts: author.facts, unit, shift, text }
    }
}

impl Author {
    fn at(&self, units: i64) -> Timestamp {
        self.from + self.unit * units as i32
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())]
    }

    /// Some text, one time in `odds`.
    fn maybe(&mut self, odds: u8, text: impl FnOnce(&mut Self) -> String) -> String {
        if self.rng.u8(..odds) == 0 { text(self) } else { String::new() }
    }

    fn length(&mut self, most: i64) -> String {
        format!("{}m", self.rng.i64(1..=most) * self.unit.as_mins())
    }

    fn policy(&mut self) -> String {
        let overlap = self.pick(&["skip", "allow", "replace", "queue", "keep_latest"]);
        let mut policy =
            format!("overlap: {overlap}, missed: {}", self.pick(&["skip", "once", "all"]));
        for (key, odds, most) in [
            ("late_after", 2, 15),
            ("start_within", 6, 30),
            ("jitter", 6, 20),
            ("cooldown", 6, 30),
            ("timeout", 5, 24),
            ("step_timeout", 6, 12),
            ("retry_delay", 1, 6),
        ] {
            policy += &self.maybe(odds, |it| format!(", {key}: {}", it.length(most)));
        }
        for (key, odds) in [
            ("max_queued", 5),
            ("max_per_hour", 6),
            ("max_per_day", 9),
            ("retries", 3),
            ("step_attempts", 5),
            ("disable_after", 4),
            ("max_parallel_steps", 6),
        ] {
            policy += &self.maybe(odds, |it| format!(", {key}: {}", it.rng.u8(1..4)));
        }
        policy +=
            &self.maybe(6, |it| format!(", confirm: true, confirm_within: {}", it.length(30)));
        policy + &self.maybe(3, |it| format!(", budget: {{cost: {}}}", it.rng.u8(1..7)))
    }

    fn workflow(&mut self, at: Timestamp) -> String {
        let mut schedules = Vec::new();
        for (index, id) in TRIGGERS.into_iter().enumerate() {
            let interval = self.unit * self.pick(&[12, 12, 24, 24, 6]);
            self.intervals[index] = (index == 0 || self.rng.u8(..3) == 0).then_some(interval);
            let mut keys = self.maybe(3, |it| format!(", policy: {{{}}}", it.policy()));
            if let Some(shift) = self.shift.filter(|_| index == 0) {
                keys += &format!(", calendar: {{skip_on: tenant_blackouts, shift: {shift}}}");
            }
            let every = self.intervals[index].map(|it| it.as_mins());
            schedules.extend(every.map(|every| format!("{{id: {id}, every: {every}m{keys}}}")));
        }
        self.facts.push((at, Fact::Intervals(self.intervals)));
        let steps = self.pick(&[
            "{id: x, run: x}",
            "{id: x, run: x}, {id: y, run: y}",
            "{id: x, run: x}, {id: y, run: y, needs: []}",
            "{id: x, run: x, retry: false}, {id: y, run: y, needs: []}, {id: z, run: z, needs: [x, y]}",
        ]);
        let policy = self.policy();
        format!(
            "{{{}on: {{schedule: [{}]}}, policy: {{{policy}}}, steps: [{steps}]}}",
            self.fixed,
            schedules.join(", ")
        )
    }

    fn execution(&mut self) -> String {
        let result = self.pick(&[
            "succeed",
            "succeed",
            "succeed",
            "succeed",
            "fail",
            "fail",
            "rate_limited",
        ]);
        let most = self.pick(&[3, 12, 30]);
        format!(
            "{{takes: {}, result: {result}, cost: {}}}",
            self.length(most),
            self.pick(&[0, 0, 1, 2])
        )
    }

    fn scenario(&mut self) -> String {
        let mut unit = self.rng.i64(..).rem_euclid(12);
        while unit < LENGTH {
            self.event(&mut unit);
            unit += self.pick(&[0, 1, 2, 3, 6, 12, 24, 48]);
        }
        let end = self.at(LENGTH);
        for index in 0..TRIGGERS.len() {
            self.pause_trigger(end, index, true);
        }
        self.add(end, "resume_workflow", Some(Fact::WorkflowPaused(false)));
        self.add(end, "set_window, window: null", Some(Fact::Window(None)));
        let script: Vec<_> = (0..self.rng.u8(1..8)).map(|_| self.execution()).collect();
        let allowance = self.maybe(4, |it| format!("allowance: {{cost: {}}}\n", it.rng.u8(3..15)));
        let (from, until) = (self.from, end + SignedDuration::from_hours(24 * 3000));
        format!(
            "from: {from}\nuntil: {until}\n{allowance}steps: {{x: [{}]}}\nevents:\n{}",
            script.join(", "),
            self.events
        )
    }

    fn add(&mut self, at: Timestamp, kind: &str, fact: Option<Fact>) {
        let _ = writeln!(self.events, "- {{at: {at}, do: {kind}}}");
        self.facts.extend(fact.map(|fact| (at, fact)));
    }

    fn pause_trigger(&mut self, at: Timestamp, index: usize, paused: bool) {
        let kind = format!(
            "{}_trigger, trigger: {}",
            if paused { "pause" } else { "resume" },
            TRIGGERS[index]
        );
        let exists = self.intervals[index].is_some();
        self.add(at, &kind, exists.then_some(Fact::TriggerPaused(index, paused)));
    }

    fn event(&mut self, unit: &mut i64) {
        let (at, index, on) = (self.at(*unit), self.pick(&[0, 0, 1]), self.rng.u8(..3) == 0);
        match self.rng.u8(..20) {
            0..=2 => self.add(at, "submit", None),
            3 => self.add(at, &format!("run_now, trigger: {}", TRIGGERS[index]), None),
            4..=6 => {
                let kind =
                    self.pick(&["approve", "approve", "approve", "reject", "cancel", "cancel"]);
                self.add(at, kind, None);
            }
            7 | 8 => {
                *unit = (*unit + self.rng.i64(1..60)).min(LENGTH);
                self.add(at, "down", Some(Fact::Down));
                self.add(self.at(*unit), "up", None);
            }
            9 | 10 => self.pause_trigger(at, index, on),
            11 | 12 => {
                let kind = if on { "pause_workflow" } else { "resume_workflow" };
                self.add(at, kind, Some(Fact::WorkflowPaused(on)));
            }
            13 | 14 => {
                let (opens, closes) = self.pick(&[(0, 1), (22, 23), (9, 17), (0, 23)]);
                let window = format!(
                    "{{time_zone: UTC, regular_hours: ['mon-sun {opens}:00-{closes}:00']}}"
                );
                self.add(
                    at,
                    &format!("set_window, window: {window}"),
                    Some(Fact::Window(Some((opens, closes)))),
                );
            }
            15 if on => {
                self.intervals = [None; 2];
                self.add(at, "undeploy", Some(Fact::Intervals(self.intervals)));
            }
            15 => self.add(at, "lift_window", Some(Fact::Lift)),
            16 => {
                let workflow = self.workflow(at);
                self.add(at, &format!("deploy, workflow: {workflow}"), None);
            }
            17 if on => {
                let from = self.at(*unit - 48);
                self.add(at, &format!("backfill, trigger: a, from: {from}, until: {at}"), None);
            }
            17 => {
                let rerun = Input::Rerun {
                    run: self.rng.i64(1..6),
                    failed_only: self.rng.bool(),
                    by: "ana".into(),
                };
                self.reruns.push(Event {
                    at,
                    workflow: None,
                    kind: EventKind::Command(rerun),
                    label: "rerun".into(),
                });
            }
            _ => {
                let day = self.from + SignedDuration::from_hours(2 + 24 * self.rng.i64(0..8));
                let date = day.strftime("%F");
                let kind =
                    format!("set_blackouts, blackouts: [{{name: x, from: {date}, to: {date}}}]");
                self.add(at, &kind, Some(Fact::Blocked(day)));
            }
        }
    }
}
