//! The deadlines that fell due in a simulation.

use std::fmt::Write;

use sexton_core::forecast::DeadlineState;
use sexton_core::sim::SimulatedDeadline;
use sexton_time::Zone;

use crate::output::{count, safe};

/// How many of those that were warned of are described.
const MAX_SHOWN: usize = 10;

/// Lines to follow the totals.
pub fn draw(deadlines: &[SimulatedDeadline], zone: &Zone) -> String {
    if deadlines.is_empty() {
        return String::new();
    }
    let met = deadlines.iter().filter(|it| it.state == DeadlineState::Met).count();
    let (all, missed) = (count(deadlines.len(), "deadline"), deadlines.len() - met);
    let mut text = format!("\n{all}: {met} met, {missed} missed.");
    let time = |at| zone.local(at).strftime("%a %-d %b %R");
    let warned: Vec<_> = deadlines.iter().filter_map(|it| Some((it, it.warned_at?))).collect();
    for (it, at) in warned.iter().take(MAX_SHOWN) {
        let (SimulatedDeadline { workflow, state, .. }, why) =
            (it, it.message.as_deref().unwrap_or_default());
        let _ = write!(
            text,
            "\n  {workflow}, due {}: warned {}, {state}. {why}",
            time(it.due),
            time(*at)
        );
    }
    if warned.len() > MAX_SHOWN {
        let _ = write!(text, "\n  And {} more; --json lists all.", warned.len() - MAX_SHOWN);
    }
    safe(&text).into()
}
