//! Allowances: what a project or the installation may spend in a billing period.

use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan, civil};
use serde::{Deserialize, Serialize};
use sexton_workflow::{Cost, Usage, is_default};
use utoipa::ToSchema;

use crate::{Revision, Waiters, WorkflowId};

pub type AccountId = i64;

/// What a project, or the whole installation, may spend in each billing period. Zero is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Allowance {
    pub cost: Cost,
    /// Input and output tokens together.
    pub tokens: u64,
    pub period: Period,
}

impl Allowance {
    /// Whether this allowance raises or removes a limit of `old`.
    pub fn is_raised_from(self, old: Self) -> bool {
        let is_raised = |new: u64, old: u64| old > 0 && (new == 0 || new > old);
        is_raised(self.cost.0, old.cost.0) || is_raised(self.tokens, old.tokens)
    }
}

/// Billing periods begin at midnight UTC.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case", tag = "every")]
pub enum Period {
    /// From this day of the month, or from the last day of a month that is shorter.
    Month {
        #[schema(minimum = 1, maximum = 31)]
        day: i8,
    },
    /// From Monday.
    Week,
    Day,
}

impl Default for Period {
    fn default() -> Self {
        Self::Month { day: 1 }
    }
}

impl Period {
    /// The first day of the period that `now` is in, and that of the next one.
    pub fn around(self, now: Timestamp) -> (civil::Date, civil::Date) {
        let today = TimeZone::UTC.to_datetime(now).date();
        let days_after = |date: civil::Date, days: i8| date.saturating_add(i64::from(days).days());
        match self {
            Self::Day => (today, days_after(today, 1)),
            Self::Week => {
                let monday = days_after(today, -today.weekday().to_monday_zero_offset());
                (monday, days_after(monday, 7))
            }
            Self::Month { day } => {
                let start = |months: i64| {
                    let first = today.first_of_month().saturating_add(months.months());
                    days_after(first, day.clamp(1, first.days_in_month()) - 1)
                };
                if start(0) <= today { (start(0), start(1)) } else { (start(-1), start(0)) }
            }
        }
    }
}

/// An allowance, with what has been spent and reserved of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub id: AccountId,
    /// `None` for the whole installation.
    pub project: Option<String>,
    pub allowance: Allowance,
    /// The first day of the period that `spent` is for.
    pub period_start: Option<civil::Date>,
    pub spent: Usage,
    pub reserved: Usage,
    /// The highest percentage that has been notified in this period.
    pub notified: u8,
    /// Format 1 stored `waiting` instead. Its workflows join this list at their next decision.
    #[serde(default, skip_serializing_if = "is_default")]
    pub waiters: Waiters,
    /// A model call has not fitted in what is left, so runs that call models are refused. Calls
    /// never pass an allowance, so `spent` alone would stay just below it for ever.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exhausted: bool,
    /// The workflows that have made a call larger than the whole allowance, with the revision that
    /// made it. Such a call says nothing about what is left, so only these are refused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub oversized: Vec<(WorkflowId, Revision)>,
}

impl Account {
    /// Begins a new period if `now` is in one. A clock that steps back does not reopen an old
    /// period.
    pub fn roll(&mut self, now: Timestamp) {
        let start = Some(self.allowance.period.around(now).0);
        if start > self.period_start {
            (self.period_start, self.spent, self.notified) = (start, Usage::default(), 0);
            self.reopen();
        }
    }

    /// Forgets the model calls that have not fitted.
    pub fn reopen(&mut self) {
        (self.exhausted, self.oversized) = (false, Vec::new());
    }

    pub fn period_end(&self, now: Timestamp) -> Timestamp {
        let end = self.allowance.period.around(now).1.to_datetime(civil::Time::midnight());
        TimeZone::UTC.to_timestamp(end).unwrap_or(Timestamp::MAX)
    }

    pub(crate) fn describe(&self) -> String {
        match &self.project {
            Some(project) => format!("the allowance of project {project}"),
            None => "the installation's allowance".into(),
        }
    }

    /// Each limit that is set, paired with the part of `amount` that counts against it.
    pub(crate) fn limits(&self, amount: Usage) -> impl Iterator<Item = (u64, u64)> + use<> {
        let tokens = amount.input_tokens.saturating_add(amount.output_tokens);
        let limits = [(self.allowance.cost.0, amount.cost.0), (self.allowance.tokens, tokens)];
        limits.into_iter().filter(|(limit, _)| *limit > 0)
    }

    pub(crate) fn is_used_up_by(&self, amount: Usage) -> bool {
        self.limits(amount).any(|(limit, taken)| taken >= limit)
    }

    /// Whether something is left after `taken`, and `wanted` fits in it.
    pub(crate) fn has_room(&self, taken: Usage, wanted: Usage) -> bool {
        !self.is_used_up_by(taken) && self.limits(taken + wanted).all(|(limit, all)| all <= limit)
    }

    /// The percentage that is spent of whichever limit is closest to being reached.
    pub fn percent_spent(&self) -> u64 {
        let percent =
            |(limit, taken)| (u128::from(taken) * 100 / u128::from(limit)).min(999) as u64;
        self.limits(self.spent).map(percent).max().unwrap_or(0)
    }
}
