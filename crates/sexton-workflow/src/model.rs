//! A workflow that has passed validation. Its serde form is what a server stores and reads back.

use std::sync::Arc;

use jiff::SignedDuration;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sexton_time::Schedule;

use crate::{
    Approval, Child, DatedTime, ForEach, Missed, Outline, Overlap, Placement, Policy, Projects,
    Rights, Status, Uncertain, Wait, is_default,
};

/// Named values, in the order that they were written.
pub type Values = Map<String, Value>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Workflow {
    pub name: String,
    pub project: String,
    #[serde(skip_serializing_if = "is_default")]
    pub description: Option<String>,
    /// The zone of schedules that name none, and of the dates that templates format.
    #[serde(skip_serializing_if = "is_default")]
    pub timezone: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub model: Option<String>,
    /// A JSON Schema for each input.
    #[serde(skip_serializing_if = "is_default")]
    pub inputs: Values,
    #[serde(skip_serializing_if = "is_default")]
    pub triggers: Vec<Arc<Trigger>>,
    /// Trigger ids like `schedule-1` that the file states explicitly. A deploy may renumber
    /// generated ids, but not these.
    #[serde(skip_serializing_if = "is_default")]
    pub pinned_ids: Vec<String>,
    #[serde(default = "Policy::unset", skip_serializing_if = "Policy::is_unset")]
    pub policy: Arc<Policy>,
    #[serde(skip_serializing_if = "is_default")]
    pub max_concurrent_runs: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub concurrency_group: Option<String>,
    /// The labels that a node needs to take this workflow's runs.
    #[serde(skip_serializing_if = "is_default")]
    pub runs_on: Vec<String>,
    /// A template for the date that a run is for.
    #[serde(skip_serializing_if = "is_default")]
    pub date: Option<String>,
    /// The files, folders and patterns beside the workflow's file that belong to it.
    #[serde(skip_serializing_if = "is_default")]
    pub files: Vec<String>,
    /// The id of the [`crate::Bundle`] that `files` named when it was saved. No text states it.
    #[serde(skip_serializing_if = "is_default")]
    pub bundle: Option<String>,
    /// The rights of whoever saved it, unless that was an admin of the installation or a watched
    /// file. No text states it.
    #[serde(skip_serializing_if = "is_default")]
    pub saved_with: Option<Arc<Rights>>,
    /// The steps, then the step that renders `outputs` if there are any, then those of `finally`.
    pub steps: Vec<Step>,
    #[serde(skip)]
    pub outline: Outline,
}

impl Workflow {
    /// The zone that `timezone` names.
    pub fn zone(&self) -> Option<sexton_time::Zone> {
        self.timezone.as_deref()?.parse().ok()
    }

    /// The zone in which a trigger's runs have their dates and local times.
    pub fn zone_for(&self, trigger: Option<&Trigger>) -> TimeZone {
        let zone = trigger.and_then(Trigger::schedule).map(|it| it.zone().clone());
        let zone = zone.or_else(|| self.zone());
        zone.map_or(TimeZone::UTC, |zone| zone.time_zone().clone())
    }

    /// Whether any of its steps or probes runs a command.
    pub fn has_commands(&self) -> bool {
        let probes = self.triggers.iter().filter_map(|trigger| match &trigger.kind {
            TriggerKind::Monitor(monitor) => Some(&monitor.probe),
            _ => None,
        });
        self.steps.iter().chain(probes).any(|step| step.action().is_process())
    }

    /// The position of the step that renders `outputs`.
    pub fn outputs_step(&self) -> Option<usize> {
        self.steps.iter().position(|step| matches!(step.kind, StepKind::Outputs(_)))
    }

    /// Returns the effective policy for a trigger's runs, or for submitted runs if `trigger` is
    /// `None`.
    pub fn policy_for(&self, trigger: Option<&Trigger>) -> Arc<Policy> {
        let is_plain = |trigger: &&Trigger| {
            matches!(&trigger.kind, TriggerKind::Schedule(schedule) if !schedule.is_market())
                && trigger.policy.is_unset()
        };
        let Some(trigger) = trigger.filter(|trigger| !is_plain(trigger)) else {
            return self.policy.clone();
        };
        let mut policy = trigger.policy.over(&self.policy);
        policy.overlap = policy.overlap.or(Overlap::default_for((&trigger.kind).into()));
        match &trigger.kind {
            TriggerKind::Schedule(schedule) if schedule.is_market() => {
                policy.missed.get_or_insert(Missed::MARKET_DEFAULT);
            }
            TriggerKind::Monitor(_) if policy.uncertain() == Uncertain::Review => {
                policy.confirm = Some(true);
            }
            _ => {}
        }
        if policy == *self.policy { self.policy.clone() } else { Arc::new(policy) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trigger {
    pub id: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
    pub kind: TriggerKind,
    /// Plain values for a schedule. For the other kinds, text in them is a template.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inputs: Values,
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: Option<String>,
    #[serde(default = "Policy::unset", skip_serializing_if = "Policy::is_unset")]
    pub policy: Arc<Policy>,
    /// A template for the date that its runs are for, over the workflow's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub date: Option<String>,
    /// As in a [`Workflow`], for whoever attached it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub saved_with: Option<Arc<Rights>>,
}

/// Whether `id` looks like a generated id for this kind of trigger, such as `schedule-1`.
pub fn is_numbered(kind: &str, id: &str) -> bool {
    let number = id.strip_prefix(kind).and_then(|rest| rest.strip_prefix('-'));
    number.is_some_and(|number| number.parse::<u32>().is_ok())
}

impl Trigger {
    pub fn is_numbered(&self) -> bool {
        is_numbered((&self.kind).into(), &self.id)
    }

    pub fn after(&self) -> Option<&After> {
        if let TriggerKind::After(after) = &self.kind { Some(after) } else { None }
    }

    /// Returns the schedule of a schedule trigger or a monitor.
    pub fn schedule(&self) -> Option<&Schedule> {
        match &self.kind {
            TriggerKind::Schedule(schedule) => Some(schedule),
            TriggerKind::Monitor(monitor) => Some(&monitor.schedule),
            TriggerKind::Webhook(_) | TriggerKind::After(_) => None,
        }
    }
}

#[derive(
    Clone, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TriggerKind {
    Schedule(Schedule),
    Webhook(Webhook),
    Monitor(Box<Monitor>),
    After(After),
}

impl TriggerKind {
    pub const NAMES: &[&str] = <Self as strum::VariantNames>::VARIANTS;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Webhook {
    /// The name of the secret that deliveries are verified with.
    pub secret: String,
    pub verify: Verify,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verify {
    #[default]
    Standard,
    Github,
    Bearer,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Monitor {
    pub schedule: Schedule,
    pub probe: Step,
    /// An expression over the probe's `output`.
    pub matches: String,
    pub uncertain: Option<String>,
    pub fire: Fire,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fire {
    /// When `match` turns from false to true.
    #[default]
    Change,
    Always,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct After {
    /// Empty for a join.
    #[serde(default, skip_serializing_if = "is_default")]
    pub workflow: String,
    /// The workflows of a join, which must all succeed for one date.
    #[serde(default, skip_serializing_if = "is_default")]
    pub all: Vec<String>,
    /// The final statuses that fire the trigger.
    pub status: Vec<Status>,
    /// The projects whose runs count. It is filled in for the triggers of a stored workflow.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reach: Projects,
}

impl After {
    pub fn is_join(&self) -> bool {
        !self.all.is_empty()
    }

    /// The workflows that it follows.
    pub fn upstream(&self) -> &[String] {
        if self.is_join() { &self.all } else { std::slice::from_ref(&self.workflow) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub id: String,
    pub kind: StepKind,
    /// Positions of the steps that this step waits for. Without `needs` in the file, that is the
    /// step above.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs: Vec<usize>,
    /// Positions of the steps whose outputs its templates read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reads: Vec<usize>,
    /// Names of the secrets that its templates read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secrets: Vec<String>,
    /// The `if` expression.
    #[serde(default, skip_serializing_if = "is_default")]
    pub condition: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout: Option<SignedDuration>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub attempts: Option<u32>,
    /// `retry: false`: never executed twice.
    #[serde(default, skip_serializing_if = "is_default")]
    pub at_most_once: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub env: Vec<(String, String)>,
    /// `None` for a command on the server's own machine, and for every other kind of step.
    #[serde(default, skip_serializing_if = "is_default")]
    pub placement: Option<Box<Placement>>,
    /// Templates of the files, folders and patterns to keep with the run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub artifacts: Vec<String>,
    /// The providers that its command may call through the gateway.
    #[serde(default, skip_serializing_if = "is_default")]
    pub models: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub with: Values,
    #[serde(default, skip_serializing_if = "is_default")]
    pub expects: Values,
    #[serde(default, skip_serializing_if = "is_default")]
    pub for_each: Option<Box<ForEach>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub attempt_delay: Option<SignedDuration>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub allow_failure: bool,
    /// Templates for the values of the workflow's saved state that its success sets.
    #[serde(default, skip_serializing_if = "is_default")]
    pub save: Values,
    /// Whether its templates read the saved state.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reads_state: bool,
    /// When a `wait` or an `approval` fails, if `timeout` has not come first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub give_up_at: Option<Box<DatedTime>>,
    /// It is one of the workflow's `finally` steps.
    #[serde(default, skip_serializing_if = "is_default")]
    pub finally: bool,
}

impl Step {
    /// Whether a rerun must not execute it again unasked. `finally` is executed by every run.
    pub fn is_once_only(&self) -> bool {
        self.at_most_once && !self.finally
    }

    /// A step with none of the optional keys.
    pub fn new(id: String, kind: StepKind) -> Self {
        Self {
            id,
            kind,
            needs: Vec::new(),
            reads: Vec::new(),
            secrets: Vec::new(),
            condition: None,
            timeout: None,
            attempts: None,
            at_most_once: false,
            env: Vec::new(),
            placement: None,
            artifacts: Vec::new(),
            models: Vec::new(),
            with: Values::new(),
            expects: Values::new(),
            for_each: None,
            attempt_delay: None,
            allow_failure: false,
            save: Values::new(),
            reads_state: false,
            give_up_at: None,
            finally: false,
        }
    }

    /// Returns the rest of an entry of `artifacts` that starts with `$SEXTON_RUN_DIR/`.
    pub fn in_run_folder(entry: &str) -> Option<&str> {
        let prefixes = ["$SEXTON_RUN_DIR/", "${SEXTON_RUN_DIR}/"];
        let rest = prefixes.iter().find_map(|prefix| entry.strip_prefix(prefix))?;
        Some(if rest.is_empty() { "." } else { rest })
    }

    /// How long one try may take, any wait included.
    pub fn time_limit(&self, policy: &Policy) -> Option<SignedDuration> {
        let minutes = |count| Some(SignedDuration::from_mins(count));
        // `step_timeout` is meant for work, and would cut short a wait for a file or a person.
        let is_wait = matches!(self.kind, StepKind::Wait(_) | StepKind::Approval(_));
        self.timeout.or(policy.step_timeout.filter(|_| !is_wait)).or(match self.kind {
            _ if self.give_up_at.is_some() => None,
            _ if self.finally => minutes(5),
            StepKind::Http(_) => minutes(5),
            StepKind::Llm(_) => minutes(10),
            StepKind::Approval(_) => Some(policy.confirm_within()),
            _ => None,
        })
    }

    /// How long a worker may take over one execution of it. That differs for a probe, which is
    /// executed many times in one try and must not hang.
    pub fn execution_limit(&self, policy: &Policy) -> Option<SignedDuration> {
        match &self.kind {
            StepKind::Wait(Wait::Probe { probe, .. }) => {
                probe.time_limit(policy).or(Some(SignedDuration::from_mins(5)))
            }
            _ => self.time_limit(policy),
        }
    }

    /// The probe of a step that waits for one, and otherwise the step itself.
    pub fn action(&self) -> &Self {
        match &self.kind {
            StepKind::Wait(Wait::Probe { probe, .. }) => probe,
            _ => self,
        }
    }

    /// Whether it is a command, a request or a model call. Other steps only steer the run, so it is
    /// harmless to execute them again.
    pub fn is_action(&self) -> bool {
        self.is_process() || matches!(self.kind, StepKind::Http(_) | StepKind::Llm(_))
    }

    pub fn is_process(&self) -> bool {
        matches!(self.kind, StepKind::Run { .. } | StepKind::Command { .. })
    }

    /// The runner of its command, or of its probe's.
    pub fn runner(&self) -> Option<&str> {
        Some(&self.action().placement.as_ref()?.runner)
    }

    /// Whether it makes model calls that are reserved first.
    pub fn calls_models(&self) -> bool {
        matches!(self.action().kind, StepKind::Llm(_)) || !self.action().models.is_empty()
    }

    /// Whether it may use the files of the node that it is executed on.
    pub fn uses_files(&self) -> bool {
        self.action().is_process() || matches!(self.kind, StepKind::Wait(Wait::File { .. }))
    }

    /// The steps whose outputs are read by one of its items, or else by the step as a whole.
    pub fn reads_for(&self, is_item: bool) -> &[usize] {
        self.for_each.as_ref().filter(|_| !is_item).map_or(&self.reads, |it| &it.reads)
    }
}

/// What a step does. Its strings are templates, except `script`, `shell`, `method`, `model` and
/// `schema`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum StepKind {
    Run {
        script: String,
        /// The program and its arguments; empty means `bash -eo pipefail`.
        #[serde(default, skip_serializing_if = "is_default")]
        shell: Vec<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        working_dir: Option<String>,
    },
    Command {
        argv: Vec<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        working_dir: Option<String>,
    },
    Http(Http),
    Llm(Llm),
    /// The run's message.
    Stop(String),
    Wait(Wait),
    Approval(Approval),
    Workflow(Child),
    /// The workflow's `outputs`.
    Outputs(Values),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Http {
    pub method: String,
    pub url: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub query: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub body: Option<Body>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Body {
    Json(Value),
    Text(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Llm {
    pub prompt: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub system: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_output_tokens: Option<u64>,
    /// The JSON Schema of a structured reply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub schema: Option<Value>,
}
