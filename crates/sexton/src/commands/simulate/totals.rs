//! The totals below a simulation's timeline.

use jiff::SignedDuration;
use sexton_core::sim::Totals;
use sexton_core::{TriggerStatus, TriggerView};
use sexton_time::{Zone, format_duration};
use sexton_workflow::Usage;

use crate::output::{count, safe, spending};

pub fn draw(totals: &Totals, triggers: &[TriggerView], zone: &Zone) -> String {
    let outcomes: Vec<_> =
        totals.outcomes.iter().map(|(status, n)| format!("{n} {status}")).collect();
    let runs = count(totals.outcomes.values().sum::<u64>() as usize, "run");
    let mut lines = vec![match outcomes.is_empty() {
        true => "No runs.".to_owned(),
        false => format!("{runs}: {}.", outcomes.join(", ")),
    }];
    if totals.usage != Usage::default() {
        lines.push(format!("Spent: {}.", spending(totals.usage).join("; ")));
    }
    lines.extend(totals.longest_wait.as_ref().map(|wait| {
        let length = format_duration(SignedDuration::from_secs_f64(wait.seconds));
        let slot = zone.local(wait.scheduled_for);
        format!("Longest wait: {length}, for the run of {}.", slot.strftime("%a %-d %b %H:%M"))
    }));
    for trigger in triggers.iter().filter(|trigger| trigger.state != TriggerStatus::Active) {
        let why = trigger.message.as_deref().unwrap_or_default();
        lines.push(format!("Trigger {}: {}. {why}", trigger.id, trigger.state).trim_end().into());
    }
    safe(&lines.join("\n")).into()
}
