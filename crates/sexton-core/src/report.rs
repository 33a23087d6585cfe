//! What a worker reports to the core about a step.

use jiff::{SignedDuration, Timestamp};
use sexton_workflow::{Judgement, PackedJson, PackedOutput, Usage};

use crate::ItemPage;

/// How one execution of a step ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub outcome: Outcome,
    /// Usage that was not reported while the step ran. For a model call that was granted, `None`
    /// means that its usage never came back, so it is charged what it had reserved.
    pub usage: Option<Usage>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Succeeded(PackedOutput),
    /// It succeeded, and its `save` gave these values.
    Saves {
        output: PackedOutput,
        values: Vec<(String, PackedJson)>,
    },
    /// A monitor's probe succeeded, and its `match` gave this.
    Probed {
        output: PackedOutput,
        judgement: Judgement,
    },
    /// The execution goes on without its worker.
    Waits(WaitFor),
    /// A `stop` step ends the run, with this message.
    StopRun(String),
    /// Its `if` was false.
    Skipped,
    Failed {
        /// A stable code, such as `exit_code`, `http_status` or `step_timeout`.
        reason: &'static str,
        message: String,
    },
    /// A failure whose reply named a time to wait, as a 503 with `Retry-After` does. It uses up a
    /// try like any other failure, and no retry of the step comes sooner.
    RetryLater {
        reason: &'static str,
        message: String,
        wait: SignedDuration,
    },
    /// An HTTP 429 that is worth waiting out, or a model's provider that is overloaded.
    RateLimited {
        retry_after: Option<SignedDuration>,
        /// Who answered, with which status and in which words. `None` is a plain HTTP 429.
        answer: Option<String>,
    },
    /// A model's reply was cut short by a limit that the budget had lowered.
    OverBudget,
    /// The step was told to stop, or its node went down.
    Stopped,
}

impl Outcome {
    /// The reason of a step whose inputs did not fit, and that therefore did nothing.
    pub const SCHEMA_GATING: &str = "schema_gating";
    /// Not a failure: somebody has said that the step is done.
    pub const MARKED_DONE: &str = "marked_done";
    /// The reason of an `approval` step that somebody rejected.
    pub const REJECTED: &str = "rejected";
}

/// What an execution is to wait for, with its templates rendered.
#[derive(Clone, Debug, PartialEq)]
pub enum WaitFor {
    Time,
    Poll(Poll),
    Approval {
        message: Option<String>,
    },
    /// The inputs are `None` in a simulation that cannot know them.
    Child {
        workflow: String,
        inputs: Option<PackedJson>,
    },
    Workflows,
    Items {
        total: u32,
        pages: Vec<ItemPage>,
    },
}

/// What one poll for a file or a probe found. Each note says it in words.
#[derive(Clone, Debug, PartialEq)]
pub enum Poll {
    Matched(PackedOutput),
    /// Files match. The fingerprint changes whenever any of them does.
    Files {
        fingerprint: u64,
        paths: PackedOutput,
        note: String,
    },
    /// `at_least` is how long the probe's reply asked to be left alone.
    NotYet {
        note: String,
        at_least: Option<SignedDuration>,
    },
    /// A scenario knows when the wait will end, so no poll is needed before then.
    NotBefore(Timestamp),
}
