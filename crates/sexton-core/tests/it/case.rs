//! Writes a scenario in a few lines, and its outcome in one line for each run.
//!
//! Times are UTC. `09:00` is on Monday 4 January 2027, and `5T09:00` on the day after.

use std::sync::Arc;

use jiff::Timestamp;
use sexton_core::sim::{Event, EventKind, Scenario, Simulation, play};
use sexton_core::{Input, Notice, Rules, Run, RunId, RunView, Save, TriggerView};
use sexton_time::{Calendars, Zone};
use sexton_workflow::{Context, Limits};

use crate::backend::TestBackend;

pub fn time(text: &str) -> Timestamp {
    let (day, time) = text.split_once('T').unwrap_or(("4", text));
    format!("2027-01-{day:0>2}T{time}Z").parse().unwrap()
}

pub fn show(at: Timestamp) -> String {
    let text = at.strftime("%-dT%H:%M:%S").to_string();
    let text = text.strip_prefix("4T").unwrap_or(&text);
    text.strip_suffix(":00").unwrap_or(text).into()
}

pub fn context(calendars: &Calendars) -> Context<'_> {
    Context { name: "flow", calendars, limits: Limits::default(), now: time("00:00") }
}

/// A workflow from the inside of a YAML mapping. It has the one step `work` unless it names others.
pub fn workflow(keys: &str) -> String {
    let steps = if keys.contains("steps: [") { "" } else { "steps: [{id: work, run: 'true'}], " };
    format!("{{{steps}{keys}}}")
}

/// The keys of a workflow with one schedule, `s`.
pub fn every(interval: &str, policy: &str) -> String {
    format!("on: {{schedule: {{id: s, every: {interval}}}}}, policy: {{{policy}}}")
}

pub fn deploying(keys: &str) -> Save {
    let document = sexton_workflow::read(&workflow(keys), &context(&Calendars::default()));
    let document = document.unwrap_or_else(|problems| panic!("{problems}"));
    Save {
        source: keys.into(),
        ..Save::deploying(Arc::new(document.workflow), document.run_window)
    }
}

#[derive(Default)]
pub struct Case {
    keys: String,
    others: Vec<Save>,
    head: String,
    events: Vec<String>,
    inputs: Vec<Event>,
    rules: Rules,
    workers: Option<usize>,
}

pub fn case(keys: impl Into<String>) -> Case {
    Case { keys: keys.into(), ..Case::default() }
}

impl Case {
    /// Scripts the step `work`.
    pub fn work(self, takes: &str) -> Self {
        self.with(&format!("steps: {{work: [{takes}]}}"))
    }

    /// Adds a key to the scenario.
    pub fn with(mut self, key: &str) -> Self {
        self.head += &format!("{key}\n");
        self
    }

    /// An event, from its `do` on. A time in it is written `@09:00`.
    pub fn at(mut self, when: &str, kind: &str) -> Self {
        let words = kind.split(' ').map(|word| match word.strip_prefix('@') {
            Some(at) => word
                .replace('@', "")
                .replace(at.trim_end_matches(','), &time(at.trim_end_matches(',')).to_string()),
            None => word.into(),
        });
        self.events.push(format!(
            "{{at: {}, do: {}}}",
            time(when),
            words.collect::<Vec<_>>().join(" ")
        ));
        self
    }

    pub fn down(self, from: &str, until: &str) -> Self {
        self.at(from, "down").at(until, "up")
    }

    pub fn deploy(self, when: &str, keys: &str) -> Self {
        self.input(when, Input::Save(Box::new(deploying(keys))))
    }

    /// A command that scenario files have no word for.
    pub fn input(self, when: &str, input: Input) -> Self {
        self.input_for("flow", when, input)
    }

    pub fn input_for(mut self, workflow: &str, when: &str, input: Input) -> Self {
        self.inputs.push(Event {
            at: time(when),
            workflow: Some(workflow.into()),
            kind: EventKind::Command(input),
            label: String::new(),
        });
        self
    }

    /// Adds another workflow, which `keys` must name.
    pub fn beside(mut self, keys: &str) -> Self {
        self.others.push(deploying(keys));
        self
    }

    pub fn rules(self, rules: Rules) -> Self {
        Self { rules, ..self }
    }

    pub fn workers(self, workers: usize) -> Self {
        Self { workers: Some(workers), ..self }
    }

    fn scenario(&self, until: &str) -> (Vec<Save>, Scenario) {
        let (from, until, events) = (time("00:00"), time(until), self.events.join(", "));
        let text = format!("from: {from}\nuntil: {until}\nevents: [{events}]\n{}", self.head);
        let saves = [vec![deploying(&self.keys)], self.others.clone()].concat();
        let workflows: Vec<_> = saves.iter().map(|save| &*save.workflow).collect();
        let context = context(&self.rules.calendars);
        let scenario = Scenario::read(&text, &workflows, &Zone::utc(), &context);
        let mut scenario = scenario.unwrap_or_else(|problems| panic!("{problems}"));
        scenario.events.extend(self.inputs.clone());
        scenario.events.sort_by_key(|event| event.at);
        (saves, scenario)
    }

    /// Plays it with its deadlines watched. The notices are then only those about them.
    pub fn watched_until(self, until: &str) -> Played {
        let (saves, scenario) = self.scenario(until);
        let simulation = Simulation::run(saves, self.rules, &scenario).unwrap();
        Played { notices: simulation.warnings.clone(), simulation }
    }

    pub fn until(self, until: &str) -> Played {
        let ((saves, scenario), calendars) = (self.scenario(until), self.rules.calendars.clone());
        let mut backend = TestBackend::new(self.rules, scenario.allowance);
        backend.workers = self.workers.unwrap_or(usize::MAX);
        let remarks = play(&mut backend, saves, &calendars, &scenario).unwrap();
        Played {
            notices: backend.notices,
            simulation: Simulation {
                memory: backend.memory,
                remarks,
                deadlines: Vec::new(),
                warnings: Vec::new(),
            },
        }
    }
}

pub struct Played {
    pub simulation: Simulation,
    pub notices: Vec<(Timestamp, Notice)>,
}

impl Played {
    /// Each line is the slot, the trigger unless it is `s`, the status, the reason, the count of a
    /// stretch, and when it ran. `*` stands for no trigger.
    #[track_caller]
    pub fn expect(self, expected: &[&str]) -> Self {
        let line = |run: RunView| {
            let mut words = vec![show(run.scheduled_for)];
            words.extend(Some(run.trigger.unwrap_or("*".into())).filter(|id| id != "s"));
            words.push(run.status.to_string());
            words.extend(run.reason.map(|reason| format!("({reason})")));
            words.extend(run.count.filter(|count| *count > 1).map(|count| format!("x{count}")));
            let ended = run.ended_at.map(show).unwrap_or_default();
            words.extend(run.started_at.map(|at| format!("{}..{ended}", show(at))));
            words.join(" ")
        };
        assert_eq!(self.simulation.runs().map(line).collect::<Vec<_>>(), expected);
        self
    }

    /// Each line is the time, the kind, and the targets that the policy names.
    #[track_caller]
    pub fn notified(self, expected: &[&str]) -> Self {
        let line = |(at, notice): &(Timestamp, Notice)| {
            format!("{} {} {}", show(*at), notice.kind, notice.targets.join(" "))
                .trim_end()
                .to_owned()
        };
        assert_eq!(self.notices.iter().map(line).collect::<Vec<_>>(), expected);
        self
    }

    /// The commands that were refused, each by a part of its message.
    #[track_caller]
    pub fn refused(self, parts: &[&str]) -> Self {
        let remarks = &self.simulation.remarks;
        let found = remarks.iter().zip(parts).all(|(remark, part)| remark.message.contains(part));
        assert!(found && remarks.len() == parts.len(), "{remarks:#?}");
        self
    }

    #[track_caller]
    pub fn state(self, id: &str, expected: &str) -> Self {
        assert_eq!(self.trigger(id).state.to_string(), expected);
        self
    }

    /// How often each step of a run was executed.
    #[track_caller]
    pub fn executed(self, run: RunId, expected: &[u32]) -> Self {
        let view = self.simulation.runs().find(|view| view.id == run).unwrap();
        assert_eq!(view.steps.iter().map(|step| step.executions).collect::<Vec<_>>(), expected);
        self
    }

    pub fn trigger(&self, id: &str) -> TriggerView {
        self.simulation.triggers().into_iter().find(|trigger| trigger.id == id).unwrap()
    }

    pub fn run(&self, id: RunId) -> &Run {
        self.simulation.memory.run(id).unwrap()
    }
}
