mod calendars;
mod crontab;
mod documented;
mod editing;
mod errors;
mod file_warnings;
mod files;
mod inputs;
mod placement;
mod reading;
mod selection;
mod templates;

use std::sync::LazyLock;

use sexton_time::Calendars;
use sexton_workflow::{Context, Document, Limits};

pub fn context() -> Context<'static> {
    static CALENDARS: LazyLock<Calendars> = LazyLock::new(Calendars::default);
    let now = "2027-01-04T00:00:00Z".parse().unwrap();
    Context { name: "report", calendars: &CALENDARS, limits: Limits::default(), now }
}

#[track_caller]
pub fn valid(text: &str) -> Document {
    sexton_workflow::read(text, &context()).unwrap_or_else(|problems| panic!("{problems}\n{text}"))
}

/// A workflow that uses every kind of trigger and step.
pub const WHOLE: &str = include_str!("whole.yaml");

pub fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
