//! The rules for a workflow's runs. Each key is declared once, with its default.

use std::sync::{Arc, LazyLock};

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use crate::{Approvers, Cost, Usage};

macro_rules! policy {
    (
        defaulted { $($key:ident: $kind:ty = $default:expr,)* }
        optional { $($optional:ident: $optional_kind:ty,)* }
    ) => {
        /// A policy as written: a key that was not set is `None`. For a key with a default, the
        /// method of the same name returns the effective value.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct Policy {
            $(#[serde(skip_serializing_if = "Option::is_none")] pub $key: Option<$kind>,)*
            $(#[serde(skip_serializing_if = "Option::is_none")] pub $optional: Option<$optional_kind>,)*
        }

        impl Policy {
            $(pub fn $key(&self) -> $kind {
                self.$key.clone().unwrap_or($default)
            })*

            /// The default of every key that has one, for the runs of a kind of trigger.
            pub fn defaults(trigger_kind: &str) -> Self {
                let general = Self { $($key: Some($default),)* ..Self::default() };
                Self { overlap: Overlap::default_for(trigger_kind).or(general.overlap), ..general }
            }

            /// Fills the keys that this policy does not set from `base`.
            fn or(&self, base: &Self) -> Self {
                Self {
                    $($key: self.$key.as_ref().or(base.$key.as_ref()).cloned(),)*
                    $($optional: self.$optional.as_ref().or(base.$optional.as_ref()).cloned(),)*
                }
            }
        }
    };
}

policy! {
    defaulted {
        missed: Missed = Missed::Once,
        late_after: SignedDuration = SignedDuration::from_mins(5),
        overlap: Overlap = Overlap::Skip,
        max_queued: u32 = 1000,
        confirm: bool = false,
        confirm_within: SignedDuration = SignedDuration::from_hours(24),
        uncertain: Uncertain = Uncertain::Skip,
        max_parallel_steps: u32 = 4,
        schema_gating: bool = true,
        step_attempts: u32 = 1,
        retries: u32 = 0,
        retry_delay: SignedDuration = SignedDuration::from_secs(30),
        backoff: Backoff = Backoff::Exponential,
        max_retry_delay: SignedDuration = SignedDuration::from_hours(24),
        disable_after: u32 = 100,
        alert: Vec<String> = Vec::new(),
        dead_letter: Vec<String> = Vec::new(),
    }
    optional {
        start_within: SignedDuration,
        jitter: SignedDuration,
        cooldown: SignedDuration,
        max_per_hour: u32,
        max_per_day: u32,
        timeout: SignedDuration,
        step_timeout: SignedDuration,
        budget: Budget,
        approvers: Approvers,
    }
}

impl Policy {
    /// Overlays this policy on `base`, key by key, and within `budget` cap by cap.
    pub fn over(&self, base: &Self) -> Self {
        let caps = self.budget.unwrap_or_default().over(base.budget());
        Self { budget: Budget::of(caps), ..self.or(base) }
    }

    /// The caps on one run. Zero is no limit.
    pub fn budget(&self) -> Usage {
        self.budget.unwrap_or_default().over(Usage::default())
    }

    /// Returns the policy that sets no key. Most workflows, triggers and runs use it, so they share
    /// one allocation.
    pub fn unset() -> Arc<Self> {
        UNSET.clone()
    }

    pub fn is_unset(&self) -> bool {
        std::ptr::eq(self, &**UNSET) || *self == **UNSET
    }
}

static UNSET: LazyLock<Arc<Policy>> = LazyLock::new(Arc::default);

/// The spending caps that a policy sets. A trigger inherits any cap that it leaves out, and removes
/// a cap by setting it to zero.
///
/// Format 1 did not store zeros: `0`, `{}` and `{cost: 0}` all became `{}`. They cannot be told
/// apart, so such a budget inherits every cap, which is the safe reading.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Budget {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<Cost>,
}

impl Budget {
    /// Removes every cap.
    pub const UNLIMITED: Self =
        Self { input_tokens: Some(0), output_tokens: Some(0), cost: Some(Cost(0)) };

    /// Makes a budget of the non-zero caps, or `None` if all are zero.
    pub(crate) fn of(caps: Usage) -> Option<Self> {
        let named = |cap: u64| (cap > 0).then_some(cap);
        (caps != Usage::default()).then(|| Self {
            input_tokens: named(caps.input_tokens),
            output_tokens: named(caps.output_tokens),
            cost: named(caps.cost.0).map(Cost),
        })
    }

    /// Returns these caps, taking any that is not set from `base`.
    pub(crate) fn over(self, base: Usage) -> Usage {
        Usage {
            input_tokens: self.input_tokens.unwrap_or(base.input_tokens),
            output_tokens: self.output_tokens.unwrap_or(base.output_tokens),
            cost: self.cost.unwrap_or(base.cost),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Missed {
    Skip,
    Once,
    All,
}

impl Missed {
    /// The default of a market schedule, whose run is of little use once the market has moved on.
    pub const MARKET_DEFAULT: Self = Self::Skip;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Overlap {
    Skip,
    Allow,
    Replace,
    Queue,
    KeepLatest,
}

impl Overlap {
    /// The default that a kind of trigger has in place of the general one. Events are queued, as
    /// a skipped event would be lost.
    pub(crate) fn default_for(trigger_kind: &str) -> Option<Self> {
        matches!(trigger_kind, "webhook" | "after").then_some(Self::Queue)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Uncertain {
    Skip,
    Review,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Backoff {
    Fixed,
    Linear,
    Exponential,
}

/// A server's limits, which are both the default and the ceiling for every trigger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub min_interval: SignedDuration,
    pub max_per_hour: Option<u32>,
    pub max_per_day: Option<u32>,
}

impl Default for Limits {
    fn default() -> Self {
        Self { min_interval: SignedDuration::from_secs(1), max_per_hour: None, max_per_day: None }
    }
}
