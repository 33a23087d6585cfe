//! Makes random workflows that use control flow and call each other, and a scenario for them. The
//! store's tests use it too.

use std::fmt::Write;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use sexton_core::sim::{Event, EventKind, Scenario};
use sexton_core::{Input, Save};
use sexton_time::{Calendars, Zone};
use sexton_workflow::{Context, Limits};

/// Each may call those after it.
pub const WORKFLOWS: [&str; 3] = ["flow", "middle", "leaf"];
const FROM: &str = "2027-01-04T00:00:00Z";
/// Events happen on whole minutes up to this one.
const LAST_MINUTE: i64 = 90;

pub struct Batch {
    pub saves: Vec<Save>,
    pub scenario: Scenario,
    pub cancels: usize,
    /// The workflows and the scenario, to play again with `sexton simulate`.
    pub text: String,
}

struct Author(Rng);

impl Batch {
    pub fn new(seed: u64) -> Self {
        let (mut author, from) = (Author(Rng::with_seed(seed)), FROM.parse().unwrap());
        let texts: Vec<_> = (0..WORKFLOWS.len()).map(|index| author.workflow(index)).collect();
        let (scenario, reruns) = author.scenario(from);
        let text = format!("{}\n---\n{scenario}", texts.join("\n---\n"));

        let calendars = Calendars::default();
        let context =
            Context { name: "", calendars: &calendars, limits: Limits::default(), now: from };
        let save = |source: &String| {
            let read = sexton_workflow::read(source, &context);
            let document = read.unwrap_or_else(|it| panic!("{it}\n{text}"));
            Save::deploying(document.workflow.into(), document.run_window)
        };
        let saves: Vec<_> = texts.iter().map(save).collect();
        let workflows: Vec<_> = saves.iter().map(|save| &*save.workflow).collect();
        let cancels = scenario.matches("cancel").count();
        let scenario = Scenario::read(&scenario, &workflows, &Zone::utc(), &context);
        let mut scenario = scenario.unwrap_or_else(|it| panic!("{it}\n{text}"));
        scenario.events.extend(reruns);
        scenario.events.sort_by_key(|event| event.at);
        Self { saves, scenario, cancels, text }
    }
}

impl Author {
    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.0.usize(..options.len())]
    }

    /// One of these texts, one time in `odds`.
    fn maybe(&mut self, odds: u8, options: &[&str]) -> String {
        if self.0.u8(..odds) == 0 { self.pick(options).into() } else { String::new() }
    }

    fn step(&mut self, id: &str, workflow: usize, is_finally: bool) -> String {
        let later = &WORKFLOWS[workflow + 1..];
        let kind = match self.0.u8(..14) {
            0 => "wait: 3m".into(),
            1 => "wait: {file: /in/x, timeout: 8m}".into(),
            2 => "wait: {probe: {run: x}, timeout: 8m}".into(),
            3 if !is_finally => "approval: {timeout: 20m}".into(),
            4 if !is_finally && id != "a" => return format!("{{id: {id}, stop: Enough}}"),
            5 if !later.is_empty() => "wait: {workflows: [leaf], timeout: 20m}".into(),
            6..=9 if !later.is_empty() => {
                format!("workflow: {}{}", self.pick(later), self.maybe(5, &[", timeout: 6m"]))
            }
            _ => "run: x".to_owned(),
        };
        let lists = [
            ", for_each: [1, 2, 3]",
            ", for_each: [1, 2, 3, 4], max_parallel: 2",
            ", for_each: []",
        ];
        let keys = [
            self.maybe(2, &lists),
            self.maybe(3, &[", attempts: 2", ", attempts: 3, attempt_delay: 2m", ", retry: false"]),
            self.maybe(6, &[", allow_failure: true"]),
            self.maybe(6, &[", save: {last: '{{ run.id }}'}"]),
            if is_finally || id == "a" { String::new() } else { self.maybe(3, &[", needs: []"]) },
        ];
        format!("{{id: {id}, {kind}{}}}", keys.concat())
    }

    fn workflow(&mut self, index: usize) -> String {
        let ids = &["a", "b", "c"][..self.0.usize(1..=3)];
        let steps: Vec<_> = ids.iter().map(|id| self.step(id, index, false)).collect();
        let ids = &["y", "z"][..self.0.usize(..=2)];
        let finally: Vec<_> = ids.iter().map(|id| self.step(id, index, true)).collect();
        let policy = [
            self.maybe(3, &["retries: 1, retry_delay: 2m, ", "retries: 2, retry_delay: 0s, "]),
            self.maybe(4, &["timeout: 5m, ", "timeout: 20m, "]),
            self.maybe(6, &["budget: {cost: 2}, "]),
            self.maybe(8, &["max_parallel_steps: 1, "]),
            self.maybe(12, &["confirm: true, confirm_within: 10m, "]),
        ];
        let mut keys = self.maybe(3, &["concurrency_group: g, ", "max_concurrent_runs: 1, "]);
        if !finally.is_empty() {
            let _ = write!(keys, "finally: [{}], ", finally.join(", "));
        }
        let (name, policy, steps) = (WORKFLOWS[index], policy.concat(), steps.join(", "));
        format!("{{name: {name}, {keys}policy: {{{policy}}}, steps: [{steps}]}}")
    }

    fn script(&mut self) -> String {
        let results = ["succeed", "succeed", "succeed", "succeed", "fail", "rate_limited"];
        let execution = |_| {
            let (takes, result) = (self.pick(&[0, 1, 1, 2, 4, 10]), self.pick(&results));
            format!("{{takes: {takes}m, result: {result}, cost: {}}}", self.pick(&[0, 0, 0, 1]))
        };
        (0..8).map(execution).collect::<Vec<_>>().join(", ")
    }

    /// Returns the scenario's text, and the events that a file has no word for.
    fn scenario(&mut self, from: Timestamp) -> (String, Vec<Event>) {
        let at = |minute| from + SignedDuration::from_mins(minute);
        let (mut events, mut reruns) = (vec![(0, "submit, workflow: flow".to_owned())], Vec::new());
        let mut minute = 0;
        while minute < LAST_MINUTE {
            minute += self.pick(&[0, 1, 1, 2, 3, 5, 10, 20]);
            let workflow = self.pick(&WORKFLOWS);
            match self.0.u8(..12) {
                0 | 1 => events.push((minute, format!("submit, workflow: {workflow}"))),
                2 => events.push((minute, format!("cancel, workflow: {workflow}"))),
                3 => events.push((minute, "reject".into())),
                4 | 5 => {
                    events.push((minute, "down".into()));
                    minute += self.0.i64(1..10);
                    events.push((minute, "up".into()));
                }
                6 | 7 => {
                    // The first run has this id in every store.
                    let rerun =
                        Input::Rerun { run: 1, failed_only: self.0.u8(..4) > 0, by: "ana".into() };
                    let (kind, label) = (EventKind::Command(rerun), "rerun".into());
                    reruns.push(Event {
                        at: at(minute),
                        workflow: Some("flow".into()),
                        kind,
                        label,
                    });
                }
                _ => events.push((minute, "approve".into())),
            }
        }
        let mut text = format!("from: {from}\nuntil: {}\n", at(400 * 24 * 60));
        text += &self.maybe(6, &["allowance: {cost: 6}\n"]);
        let _ = writeln!(text, "steps: {{a: [{}]}}\nevents:", self.script());
        for (minute, kind) in events {
            let _ = writeln!(text, "- {{at: {}, do: {kind}}}", at(minute));
        }
        (text, reruns)
    }
}
