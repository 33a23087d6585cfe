//! Prometheus metrics. No label holds a name that users choose, so the number of series is fixed.

use std::time::Duration;

use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use sexton_store::Pass;
use sexton_workflow::{Cost, Status};
use strum::IntoEnumIterator;

const SECONDS: [f64; 12] = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1., 5., 30., 300., 3600.];

type Label = [(&'static str, &'static str); 1];

/// What this node has done since it started. The scheduler feeds it itself: news can be missed.
pub struct Metrics {
    /// By status.
    ended: Vec<Counter>,
    lateness: Histogram,
    passes: Histogram,
    input_tokens: Counter,
    output_tokens: Counter,
    /// As [`Cost`] counts it.
    cost: Counter,
    busy_slots: Gauge,
    pub failed_passes: Counter,
}

impl Metrics {
    pub fn new() -> Self {
        let (input_tokens, output_tokens, cost, busy_slots, failed_passes) = Default::default();
        Self {
            ended: Status::iter().map(|_| Counter::default()).collect(),
            lateness: Histogram::new(SECONDS),
            passes: Histogram::new(SECONDS),
            input_tokens,
            output_tokens,
            cost,
            busy_slots,
            failed_passes,
        }
    }

    pub fn record(&self, pass: &Pass, took: Duration, busy_slots: usize) {
        self.passes.observe(took.as_secs_f64());
        self.busy_slots.set(busy_slots as i64);
        self.input_tokens.inc_by(pass.spent.input_tokens);
        self.output_tokens.inc_by(pass.spent.output_tokens);
        self.cost.inc_by(pass.spent.cost.0);
        for run in pass.runs.iter().filter(|run| run.listed) {
            if run.status.is_ended() {
                self.ended[run.status as usize].inc();
            }
            // Its steps start only once the pass has committed.
            if let Some(late) = run.started_late {
                self.lateness.observe(late.as_secs_f64() + took.as_secs_f64());
            }
        }
    }

    pub fn register(&self, registry: &mut Registry) {
        let statuses = Status::iter().filter(|status| status.is_ended());
        let ended = statuses.map(|status| (status.into(), &self.ended[status as usize]));
        registry.register("runs_ended", "Runs that have ended", counters("status", ended));
        let help = "From a slot to the start of its run, if no rule held that back";
        registry.register("run_lateness_seconds", help, self.lateness.clone());
        let tokens = [("input", &self.input_tokens), ("output", &self.output_tokens)];
        registry.register("tokens", "Tokens spent", counters("kind", tokens));
        let dollars = ConstCounter::new(Cost(self.cost.get()).dollars());
        registry.register("cost_dollars", "US dollars spent", dollars);
        registry.register("slots_busy", "Steps that are running", self.busy_slots.clone());
        registry.register("pass_seconds", "The scheduler's transactions", self.passes.clone());
        registry.register("pass_failures", "Transactions that failed", self.failed_passes.clone());
    }
}

fn counters<'a>(
    label: &'static str,
    counters: impl IntoIterator<Item = (&'static str, &'a Counter)>,
) -> Family<Label, Counter> {
    let family = Family::<Label, Counter>::default();
    for (value, counter) in counters {
        family.get_or_create(&[(label, value)]).inc_by(counter.get());
    }
    family
}
