//! What happens in a scenario besides slots and steps.

use jiff::Timestamp;
use sexton_time::{Blackout, Zone, parse_time};
use sexton_workflow::yaml::{Fields, Node};
use sexton_workflow::{Context, blackouts_from, window_from, workflow_from};

use crate::{Input, Pause, Save};

/// The name recorded as the author of a scenario's commands.
pub(super) const BY: &str = "the scenario";

#[derive(Clone, Debug)]
pub struct Event {
    pub at: Timestamp,
    pub kind: EventKind,
    /// As the scenario put it, such as `run_now morning`.
    pub label: String,
}

#[derive(Clone, Debug)]
pub enum EventKind {
    Command(Input),
    Down,
    Up,
    /// Approves the oldest request.
    Approve,
    Reject,
    /// Cancels the oldest active run.
    Cancel,
    SetBlackouts(Vec<Blackout>),
    /// With `None`, deploys the same workflow again.
    Deploy(Option<Box<Save>>),
}

/// An event as it is written.
struct Written<'a> {
    fields: &'a Fields<'a>,
    at: Timestamp,
    zone: &'a Zone,
    context: &'a Context<'a>,
}

impl Written<'_> {
    fn trigger(&self) -> Option<String> {
        self.fields.require("trigger")?.string()
    }

    fn instant(&self, key: &'static str) -> Option<Timestamp> {
        self.fields.require(key)?.instant(self.zone)
    }

    fn pause(&self) -> Pause {
        let until = self.fields.read("until", |node| node.instant(self.zone));
        Pause { by: BY.into(), why: None, since: self.at, until }
    }

    fn pause_trigger(&self, pause: Option<Pause>) -> Option<EventKind> {
        let run_time = self.fields.read("run_time", |node| node.parse_with(parse_time));
        command(Input::PauseTrigger { trigger: self.trigger()?, run_time, pause })
    }
}

fn command(input: Input) -> Option<EventKind> {
    Some(EventKind::Command(input))
}

type Read = fn(&Written<'_>) -> Option<EventKind>;

/// Each kind of event: its `do` word, its own keys, and the function that reads it.
const KINDS: &[(&str, (&[&str], Read))] = &[
    ("submit", (&["inputs"], submit)),
    ("down", (&[], |_| Some(EventKind::Down))),
    ("up", (&[], |_| Some(EventKind::Up))),
    ("run_now", (&["trigger"], run_now)),
    ("fire", (&["trigger", "payload", "event"], fire)),
    ("backfill", (&["trigger", "from", "until"], backfill)),
    ("pause_trigger", (&["trigger", "run_time", "until"], |it| it.pause_trigger(Some(it.pause())))),
    ("resume_trigger", (&["trigger", "run_time"], |it| it.pause_trigger(None))),
    ("pause_workflow", (&["until"], |it| command(Input::PauseWorkflow(Some(it.pause()))))),
    ("resume_workflow", (&[], |_| command(Input::PauseWorkflow(None)))),
    ("unpause_all", (&[], |_| command(Input::PauseWorkflow(None)))),
    ("lift_window", (&[], |_| command(Input::LiftWindow { by: BY.into() }))),
    ("set_window", (&["window"], set_window)),
    ("approve", (&[], |_| Some(EventKind::Approve))),
    ("reject", (&[], |_| Some(EventKind::Reject))),
    ("cancel", (&[], |_| Some(EventKind::Cancel))),
    ("set_blackouts", (&["blackouts"], set_blackouts)),
    ("deploy", (&["workflow"], deploy)),
    ("undeploy", (&[], |_| command(Input::Undeploy { by: BY.into() }))),
];

fn submit(it: &Written<'_>) -> Option<EventKind> {
    let inputs = it.fields.read("inputs", Node::entries).unwrap_or_default().into_iter();
    let inputs = inputs.map(|(name, _, value)| (name.to_owned(), value.json())).collect();
    command(Input::Submit { inputs, by: BY.into() })
}

fn run_now(it: &Written<'_>) -> Option<EventKind> {
    command(Input::RunNow { trigger: it.trigger()?, by: BY.into() })
}

fn fire(it: &Written<'_>) -> Option<EventKind> {
    let payload = it.fields.get("payload").map(Node::json).unwrap_or_default().into();
    let event = it.fields.read("event", Node::string);
    command(Input::Fire { trigger: it.trigger()?, payload, event })
}

fn backfill(it: &Written<'_>) -> Option<EventKind> {
    let (trigger, from, until) = (it.trigger(), it.instant("from"), it.instant("until"));
    command(Input::Backfill { trigger: trigger?, from: from?, until: until?, by: BY.into() })
}

fn set_window(it: &Written<'_>) -> Option<EventKind> {
    command(Input::SetWindow(it.fields.read("window", |node| window_from(node, it.context))))
}

fn set_blackouts(it: &Written<'_>) -> Option<EventKind> {
    Some(EventKind::SetBlackouts(it.fields.read("blackouts", blackouts_from).unwrap_or_default()))
}

fn deploy(it: &Written<'_>) -> Option<EventKind> {
    let document = it.fields.read("workflow", |node| workflow_from(node, it.context));
    let save = document.map(|it| Box::new(Save::deploying(it.workflow.into(), it.run_window)));
    Some(EventKind::Deploy(save))
}

impl Event {
    pub(super) fn read(
        node: Node<'_>,
        from: Timestamp,
        zone: &Zone,
        context: &Context<'_>,
    ) -> Option<Self> {
        const KEYS: &[&str] = &[
            "trigger",
            "run_time",
            "inputs",
            "payload",
            "event",
            "from",
            "until",
            "window",
            "blackouts",
            "workflow",
        ];
        let fields = node.fields_of(&[&["at", "do"], KEYS])?;
        let (when, word) = (fields.require("at")?, fields.require("do")?);
        let at = when.instant(zone)?;
        if at < from {
            let message = format!("this is before the scenario begins, at {}", zone.rfc3339(from));
            return when.fail("invalid_value", message);
        }
        let (keys, read) = word.option(KINDS)?;
        let word = word.string()?;
        for key in KEYS.iter().filter(|key| !keys.contains(key)) {
            if let Some(stray) = fields.get(key) {
                stray.error("unknown_key", format!("`{word}` takes no `{key}`"));
            }
        }
        let kind = read(&Written { fields: &fields, at, zone, context })?;
        let label = match fields.read("trigger", Node::string) {
            Some(trigger) => format!("{word} {trigger}"),
            None => word,
        };
        Some(Self { at, kind, label })
    }
}
