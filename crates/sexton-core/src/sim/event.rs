//! What happens in a scenario besides slots and steps.

use jiff::Timestamp;
use sexton_time::{Blackout, Zone, parse_date, parse_time};
use sexton_workflow::yaml::{Fields, Node};
use sexton_workflow::{Context, Values, Workflow, blackouts_from, window_from, workflow_from};

use crate::{ApprovalAnswer, BackfillOptions, BookingChange, Input, Pause, Save};

/// The name recorded as the author of a scenario's commands.
pub(super) const BY: &str = "the scenario";

#[derive(Clone, Debug)]
pub struct Event {
    pub at: Timestamp,
    /// The workflow that it is for. Without one it is for the first, or for the oldest run of any.
    pub workflow: Option<String>,
    pub kind: EventKind,
    /// As the scenario put it, such as `run_now morning`.
    pub label: String,
}

#[derive(Clone, Debug)]
pub enum EventKind {
    Command(Input),
    Down,
    Up,
    /// Answers the oldest request for approval.
    Answer(Box<ApprovalAnswer>),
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

    /// With `from`, the event books its pause, or cancels the pause that is booked for then.
    fn booking(&self, pause: Option<&Pause>) -> Option<BookingChange> {
        let node = self.fields.get("from")?;
        let since = node.instant(self.zone)?;
        match pause {
            Some(pause) if since < self.at || pause.end() <= since => {
                node.fail("invalid_value", "a pause is booked for after `at`, and before `until`")
            }
            Some(pause) => Some(BookingChange::Book(Pause { since, ..pause.clone() })),
            None => Some(BookingChange::Cancel(since)),
        }
    }

    fn pause_workflow(&self, pause: Option<Pause>) -> Option<EventKind> {
        command(match self.booking(pause.as_ref()) {
            Some(change) => Input::Book { trigger: None, run_time: None, change },
            None => Input::PauseWorkflow(pause),
        })
    }

    fn inputs(&self) -> Values {
        let inputs = self.fields.read("inputs", Node::entries).unwrap_or_default().into_iter();
        inputs.map(|(name, _, value)| (name.to_owned(), value.json())).collect()
    }

    fn answer(&self, approved: bool) -> Option<EventKind> {
        let (by, inputs, comment) =
            (BY.into(), self.inputs(), self.fields.read("comment", Node::string));
        let answer = ApprovalAnswer { approved, by, inputs, comment, ..Default::default() };
        Some(EventKind::Answer(Box::new(ApprovalAnswer { is_scripted: true, ..answer })))
    }

    fn pause_trigger(&self, pause: Option<Pause>) -> Option<EventKind> {
        let run_time = self.fields.read("run_time", |node| node.parse_with(parse_time));
        let trigger = self.trigger()?;
        command(match self.booking(pause.as_ref()) {
            Some(change) => Input::Book { trigger: Some(trigger), run_time, change },
            None => Input::PauseTrigger { trigger, run_time, pause },
        })
    }
}

fn command(input: Input) -> Option<EventKind> {
    Some(EventKind::Command(input))
}

type Read = fn(&Written<'_>) -> Option<EventKind>;

/// Each kind of event: its `do` word, its own keys, and the function that reads it.
const KINDS: &[(&str, (&[&str], Read))] = &[
    ("submit", (&["inputs", "date"], submit)),
    ("down", (&[], |_| Some(EventKind::Down))),
    ("up", (&[], |_| Some(EventKind::Up))),
    ("run_now", (&["trigger"], run_now)),
    ("fire", (&["trigger", "payload", "event"], fire)),
    ("backfill", (&["trigger", "from", "until", "no_after", "repeat"], backfill)),
    (
        "pause_trigger",
        (&["trigger", "run_time", "from", "until"], |it| it.pause_trigger(Some(it.pause()))),
    ),
    ("resume_trigger", (&["trigger", "run_time", "from"], |it| it.pause_trigger(None))),
    ("pause_workflow", (&["from", "until"], |it| it.pause_workflow(Some(it.pause())))),
    ("resume_workflow", (&["from"], |it| it.pause_workflow(None))),
    ("unpause_all", (&[], |_| command(Input::PauseWorkflow(None)))),
    ("lift_window", (&[], |_| command(Input::LiftWindow { by: BY.into() }))),
    ("set_window", (&["window"], set_window)),
    ("approve", (&["inputs", "comment"], |it| it.answer(true))),
    ("reject", (&["comment"], |it| it.answer(false))),
    ("cancel", (&[], |_| Some(EventKind::Cancel))),
    ("set_blackouts", (&["blackouts"], set_blackouts)),
    ("deploy", (&[], deploy)),
    ("undeploy", (&[], |_| command(Input::Undeploy { by: BY.into() }))),
];

fn submit(it: &Written<'_>) -> Option<EventKind> {
    let date = it.fields.read("date", |node| node.parse_with(parse_date));
    command(Input::Submit { inputs: it.inputs(), date, by: BY.into() })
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
    let no_after = it.fields.read("no_after", Node::boolean).unwrap_or(false);
    let options = BackfillOptions { no_after, repeat: it.fields.each("repeat", Node::string) };
    command(Input::Backfill {
        trigger: trigger?,
        from: from?,
        until: until?,
        options,
        by: BY.into(),
    })
}

fn set_window(it: &Written<'_>) -> Option<EventKind> {
    command(Input::SetWindow(it.fields.read("window", |node| window_from(node, it.context))))
}

fn set_blackouts(it: &Written<'_>) -> Option<EventKind> {
    Some(EventKind::SetBlackouts(it.fields.read("blackouts", blackouts_from).unwrap_or_default()))
}

fn deploy(it: &Written<'_>) -> Option<EventKind> {
    let document = it.fields.get("workflow").filter(|node| node.scalar().is_none());
    let document = document.and_then(|node| workflow_from(node, it.context));
    let save = document.map(|it| Box::new(Save::deploying(it.workflow.into(), it.run_window)));
    Some(EventKind::Deploy(save))
}

impl Event {
    pub(super) fn read(
        node: Node<'_>,
        from: Timestamp,
        workflows: &[&Workflow],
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
            "date",
            "comment",
            "no_after",
            "repeat",
        ];
        let fields = node.fields_of(&[&["at", "do", "workflow"], KEYS])?;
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
        let names = || workflows.iter().map(|it| it.name.as_str()).collect::<Vec<_>>().join(", ");
        let workflow =
            match fields.get("workflow").filter(|it| word != "deploy" || it.scalar().is_some()) {
                Some(node) if !workflows.iter().any(|it| Some(&*it.name) == node.scalar()) => {
                    return node
                        .expected(&format!("one of the workflows that are played ({})", names()));
                }
                Some(node) => node.string(),
                None if workflows.len() > 1
                    && matches!(kind, EventKind::Command(_) | EventKind::Deploy(None)) =>
                {
                    // A trigger's id is enough, if only one workflow has it.
                    let id = fields.get("trigger").and_then(Node::scalar);
                    let has_it =
                        |it: &&&Workflow| it.triggers.iter().any(|own| Some(&*own.id) == id);
                    match workflows.iter().filter(has_it).collect::<Vec<_>>()[..] {
                        [only] => Some(only.name.clone()),
                        _ => {
                            return fields
                                .missing(format!("say which `workflow` it is for: {}", names()));
                        }
                    }
                }
                None => None,
            };
        let label = match fields.read("trigger", Node::string) {
            Some(trigger) => format!("{word} {trigger}"),
            None => word,
        };
        Some(Self { at, workflow, kind, label })
    }
}
