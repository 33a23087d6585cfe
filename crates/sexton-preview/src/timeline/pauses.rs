//! The bands that come from what people did: pauses, and a backfill that is under way.

use std::ops::Range;

use jiff::Timestamp;
use sexton_core::{PauseScope, PeriodStatus, ScopedPause, TriggerState};
use sexton_time::format_time;

use super::{Band, BandKind};

fn paused_by(what: &str, by: &str, why: Option<&String>) -> String {
    format!("{what} by {by}{}", why.map(|why| format!(": {why}")).unwrap_or_default())
}

/// When a trigger was paused or stopped, and the range of its backfill, cut to `span`. Of the
/// `pauses` that hold its runs, only the present and booked ones are known.
pub fn trigger_bands<'a>(
    trigger: &TriggerState,
    pauses: impl Iterator<Item = ScopedPause<'a>>,
    span: &Range<Timestamp>,
) -> Vec<Band> {
    let mut bands = Vec::new();
    let mut add = |kind, from: Timestamp, until: Timestamp, name: String| {
        let (from, until) = (from.max(span.start), until.min(span.end));
        bands.extend((from < until).then_some(Band { kind, from, until, name }));
    };
    for period in trigger.periods() {
        let (kind, name) = match &period.status {
            PeriodStatus::Paused { by, why } => {
                (BandKind::Paused, paused_by("Paused", by, why.as_ref()))
            }
            PeriodStatus::Disabled => (BandKind::Paused, "Disabled for failing too often".into()),
            PeriodStatus::NeedsAttention => {
                (BandKind::Paused, "Stopped for inputs that do not fit".into())
            }
            PeriodStatus::Active if !period.paused_times.is_empty() => {
                let times: Vec<_> = period.paused_times.iter().map(|it| format_time(*it)).collect();
                (BandKind::RunTimesPaused, format!("Paused run times: {}", times.join(", ")))
            }
            _ => continue,
        };
        add(kind, period.from, period.until, name);
    }
    for ScopedPause { scope, pause, .. } in pauses {
        let what = match scope {
            PauseScope::Workflow => "Workflow paused",
            PauseScope::Project => "Project paused",
            PauseScope::Installation => "Installation paused",
        };
        add(
            BandKind::Paused,
            pause.since,
            pause.end(),
            paused_by(what, &pause.by, pause.why.as_ref()),
        );
    }
    if let Some(backfill) = &trigger.backfill {
        let it = &backfill.progress;
        let name = format!("Backfill by {}: {} of {} begun", it.by, it.begun, it.total);
        add(BandKind::Backfill, it.from, it.until, name);
    }
    bands
}
