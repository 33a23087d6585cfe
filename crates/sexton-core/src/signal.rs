//! Signals: what one workflow's decision tells another workflow.
//!
//! A decision holds only its own workflow. A signal commits with the decision that sends it, and
//! becomes an input of the other workflow exactly once. Signals may arrive out of order.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use sexton_workflow::{
    After, Output, PackedJson, PackedOutput, Projects, Status, Usage, Values, is_default,
};

use crate::{Cause, Ending, ExecutionId, Origin, Run, RunId, RunView, WorkflowState};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    /// A run that this `after` trigger follows has ended.
    Fire {
        trigger: String,
        payload: PackedJson,
        /// For the run that follows a success.
        #[serde(default)]
        origin: Option<Origin>,
    },
    /// A `workflow` step asks for a run.
    Call(Box<ChildCall>),
    /// A parent no longer wants its child. With `twice`, it does not want its `finally` either.
    Cancel { run: RunId, parent: RunId, twice: bool },
    /// A `wait` step asks to be told when the workflow named here has succeeded for a date.
    Await { workflow: String, date: Date, requester: Requester },
    /// The answer to a call or to an await, for the execution that sent it.
    Reply(ExecutionId, Box<Reply>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    /// A child exists, and has spent this much so far.
    Child { run: RunId, spent: Usage, end: Option<ChildEnd> },
    /// A workflow has succeeded, with this run.
    Succeeded { workflow: String, run: PackedJson },
    /// The call or the await was refused, for this reason.
    Refused(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChildEnd {
    /// With its `outputs`.
    Succeeded(PackedOutput),
    Otherwise(Ending),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChildCall {
    pub workflow: String,
    pub inputs: Option<PackedJson>,
    pub date: Date,
    pub asked_by: Option<String>,
    pub parent: Parent,
    pub(crate) origin: Origin,
    pub(crate) repeats: Vec<String>,
}

/// An execution that waits for another workflow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Requester {
    pub workflow: String,
    pub execution: ExecutionId,
    /// The projects whose workflows it may ask.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reach: Projects,
}

/// What a child run knows of the runs that it was called by.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parent {
    pub requester: Requester,
    /// The workflows of its parent's own parents, outermost first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) earlier: Vec<String>,
    /// The concurrency groups in which any of them holds a place.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) groups: Vec<String>,
    /// The part of their budgets that its model calls may use. Zero is no limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) share: Usage,
}

impl Requester {
    /// The signal with which it asks for a workflow's success on a date.
    pub(crate) fn awaits(&self, workflow: &str, date: Date) -> (String, Signal) {
        (
            workflow.into(),
            Signal::Await { workflow: workflow.into(), date, requester: self.clone() },
        )
    }

    /// A signal for this requester, with the name of the workflow that it goes to.
    pub fn reply(&self, reply: Reply) -> (String, Signal) {
        (self.workflow.clone(), Signal::Reply(self.execution, Box::new(reply)))
    }
}

impl Signal {
    /// The signal for an `after` trigger that [`fires`] on a run of `workflow`.
    pub fn fire(trigger: &str, workflow: &str, run: &Run, payload: PackedJson) -> Self {
        let origin =
            (run.status == Status::Succeeded).then(|| run.origin().via(&[workflow, trigger]));
        Self::Fire { trigger: trigger.into(), payload, origin }
    }

    /// The workflow that a call or an await asks, and who asks.
    pub(crate) fn request(&self) -> Option<(&str, &Requester)> {
        match self {
            Self::Call(call) => Some((&call.workflow, &call.parent.requester)),
            Self::Await { workflow, requester, .. } => Some((workflow, requester)),
            Self::Fire { .. } | Self::Cancel { .. } | Self::Reply(..) => None,
        }
    }

    /// The reply that the sender must get if there is no workflow to take this signal, or none
    /// within its reach.
    pub fn bounce(&self) -> Option<(String, Self)> {
        let (workflow, requester) = self.request()?;
        let within = match requester.reach.is_all() {
            true => "",
            false => " within reach of whoever saved this version",
        };
        let why = format!("there is no workflow named `{workflow}`{within}");
        Some(requester.reply(Reply::Refused(why)))
    }
}

/// Whether the end of a run of `workflow` fires an `after` trigger.
pub fn fires(after: &After, workflow: &WorkflowState, run: &Run) -> bool {
    after.upstream().contains(&workflow.name)
        && after.reach.contains(&workflow.project)
        && after.status.contains(&run.status)
        && run.cause != Cause::Probe
        && !run.no_after
}

/// What other workflows learn of an ended run: its view, and the `outputs` of its workflow.
pub fn payload(run: &RunView, outputs: Option<PackedOutput>) -> PackedJson {
    #[derive(Serialize)]
    struct Payload<'a> {
        #[serde(flatten)]
        run: &'a RunView,
        outputs: serde_json::Value,
    }
    let outputs = match outputs.map(|outputs| outputs.unpack()) {
        Some(Output::Value(outputs)) => outputs,
        _ => Values::new().into(),
    };
    PackedJson::of(&Payload { run, outputs })
}
