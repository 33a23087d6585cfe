//! Tokens and money, in whole units so that a ledger adds up exactly.

use std::fmt;
use std::ops::{Add, AddAssign, Sub, SubAssign};

use serde::{Deserialize, Serialize};

use crate::is_default;

/// US dollars, in billionths. This is the stored form; people read and write [`Cost::dollars`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cost(pub u64);

impl Cost {
    const PER_DOLLAR: u64 = 1_000_000_000;
    /// The largest amount that a user may enter.
    pub const MAX_DOLLARS: f64 = 1e9;

    /// Makes a cost from billionths of a dollar, capped at [`Usage::MAX`].
    pub fn saturating(billionths: u128) -> Self {
        Self(billionths.min(Usage::MAX.into()) as u64)
    }

    /// `None` unless the amount is between zero and [`Cost::MAX_DOLLARS`].
    pub fn from_dollars(dollars: f64) -> Option<Self> {
        (0.0..=Self::MAX_DOLLARS)
            .contains(&dollars)
            .then(|| Self((dollars * Self::PER_DOLLAR as f64).round() as u64))
    }

    pub fn dollars(self) -> f64 {
        self.0 as f64 / Self::PER_DOLLAR as f64
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fraction = format!("{:09}", self.0 % Self::PER_DOLLAR);
        write!(f, "${}.{:0<2}", self.0 / Self::PER_DOLLAR, fraction.trim_end_matches('0'))
    }
}

/// An amount spent or reserved. As a cap, a zero means no limit. Arithmetic saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    #[serde(skip_serializing_if = "is_default")]
    pub input_tokens: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub output_tokens: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub cost: Cost,
}

impl Usage {
    /// Where every measure saturates: the largest integer that the databases store.
    pub const MAX: u64 = i64::MAX as u64;

    /// Combines two amounts, measure by measure.
    pub fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            input_tokens: combine(self.input_tokens, other.input_tokens),
            output_tokens: combine(self.output_tokens, other.output_tokens),
            cost: Cost(combine(self.cost.0, other.cost.0)),
        }
    }
}

impl Add for Usage {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        self.zip(other, |a, b| a.saturating_add(b).min(Self::MAX))
    }
}

impl Sub for Usage {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self.zip(other, u64::saturating_sub)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Usage {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}
