mod allowances;
mod backlogs;
#[path = "../../../sexton-core/tests/it/random/batch.rs"]
#[allow(dead_code, reason = "some of it is for the core's invariants")]
mod batch;
mod clock;
mod deploys;
mod history;
mod nodes;
mod payloads;
#[path = "../../../sexton-core/tests/it/random/plot.rs"]
#[allow(dead_code, reason = "the facts are for the core's invariants")]
mod plot;
mod rig;
mod scenarios;
mod sharing;
