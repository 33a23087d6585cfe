//! Model calls: what is asked of the core, what it answers, and what it records.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_workflow::{Cost, Usage, is_default};

use crate::{ExecutionId, NodeId};

/// A step's request to call a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// `provider/model`.
    pub model: String,
    /// The prompt's size: an exact count, or an upper bound.
    pub input_tokens: u64,
    /// The output limit that the step would like. It is zero for embeddings.
    pub output_tokens: u64,
    /// The lowest output limit that is of use, if that is more than one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub least_output_tokens: u64,
    /// The most that the model can charge for this call; `None` if its price is unknown.
    pub rates: Option<Rates>,
}

/// The cost of a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rates {
    pub input: Cost,
    pub output: Cost,
}

/// The answer to a [`Call`] that can be afforded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grant {
    /// No more than the call asked for, and zero only if that was.
    pub output_tokens: u64,
    /// A budget or an allowance caps the cost, so the call must not cost more than its rates.
    pub caps_cost: bool,
}

/// Names one of a command's calls. No two gateways give out the same.
pub type Ticket = u64;

/// What the gateway asks about one of a command's calls. Each gets one [`CallAnswer`].
#[derive(Clone, Debug)]
pub enum CallRequest {
    /// Asks only whether the execution is still running.
    Check,
    Reserve {
        call: Call,
        /// Whether `call.input_tokens` is sure to cover the input.
        is_bounded: bool,
        /// Whether the provider could give a closer figure.
        can_count: bool,
    },
    /// Gives back the reservation, if there is one, of a call that was never sent.
    Withdraw,
    Settle(Settlement),
    /// These nodes are dead, so the calls that they held will never be settled.
    Lost(Vec<NodeId>),
}

/// How a call that was granted has ended.
#[derive(Clone, Debug, Default)]
pub struct Settlement {
    /// With `None`, it is charged what it had reserved.
    pub usage: Option<Usage>,
    /// `usage` is the most that it can have used, as the provider has not stated all of it.
    pub is_estimate: bool,
    pub note: Option<String>,
    /// The call, if its reply reached a limit that the budget had lowered.
    pub cut: Option<Call>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CallAnswer {
    Done,
    Granted {
        grant: Grant,
        /// Whether any cap covers its output. If none does, it needs no limit.
        caps_output: bool,
        /// Another node has the step, whose end could overtake the call's settlement.
        is_elsewhere: bool,
    },
    /// Count the prompt, and ask again.
    Count,
    /// Only reservations keep it out, so ask again later. These other nodes hold some of them.
    Wait(Vec<NodeId>),
    /// Its price is not known, and its cost is capped.
    NoPrice(String),
    /// The size of its input is not known, and a cap covers that.
    Unbounded,
    OverBudget(String),
    /// The execution is over, or is being stopped.
    Ended,
}

/// A call that has been settled, for the run's list of calls.
#[derive(Clone, Debug, PartialEq)]
pub struct CallRecord {
    pub execution: ExecutionId,
    pub model: String,
    pub started_at: Timestamp,
    pub ended_at: Timestamp,
    pub usage: Usage,
    /// `usage` is the most that it can have used.
    pub is_estimate: bool,
    pub note: Option<String>,
}
