//! Serves `/metrics`: this node's counters, and gauges that are read from the database on request.

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use prometheus_client::encoding::text;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;
use sexton_store::Census;

use crate::api::Viewer;
use crate::app::App;
use crate::error::Error;

const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Label = [(&'static str, &'static str); 1];

fn gauges(states: [&'static str; 4], counts: [i64; 4]) -> Family<Label, Gauge> {
    let family = Family::<Label, Gauge>::default();
    for (state, count) in states.into_iter().zip(counts) {
        family.get_or_create(&[("state", state)]).set(count);
    }
    family
}

fn register_census(census: Census, registry: &mut Registry) {
    let Census { queued, paused, awaiting_approval, started, triggers, nodes, bytes } = census;
    let states = ["queued", "paused", "awaiting_approval", "started"];
    let runs = gauges(states, [queued, paused, awaiting_approval, started]);
    registry.register("runs", "Runs that have not ended, on all nodes", runs);
    let triggers = [triggers.active, triggers.paused, triggers.stopped, triggers.ended];
    let triggers =
        gauges(["active", "paused", "stopped", "ended"], triggers.map(|count| count as i64));
    registry.register(
        "triggers",
        "Triggers; a stopped one is disabled or needs attention",
        triggers,
    );
    registry.register("nodes", "Nodes that hold a lease", ConstGauge::new(nodes));
    registry.register("database_bytes", "The size of the database", ConstGauge::new(bytes));
}

pub async fn scrape(State(app): State<App>, _: Viewer) -> Result<impl IntoResponse, Error> {
    // A failed read is ignored: the other metrics matter most when the database does not answer.
    let census = app.read(|db| Ok(db.census()?)).await.ok();
    let mut registry = Registry::with_prefix("sexton");
    let version = Info::new([("version", env!("CARGO_PKG_VERSION"))]);
    registry.register("build", "This node's release", version);
    let healthy = ConstGauge::new(i64::from(app.health_problem().is_none()));
    registry.register("healthy", "Whether the scheduler and the other loops work", healthy);
    let slots = ConstGauge::new(app.config.slots as i64);
    registry.register("slots", "How many steps may run at once", slots);
    app.scheduler.metrics().register(&mut registry);
    census.into_iter().for_each(|census| register_census(census, &mut registry));
    let mut body = String::new();
    text::encode(&mut body, &registry).map_err(Error::internal)?;
    Ok(([(header::CONTENT_TYPE, MEDIA_TYPE)], body))
}
