//! Says what a deploy changes.

use anstyle::{AnsiColor, Style};
use sexton_preview::Change;
use sexton_server::api::previews::{DeployPreview, TriggerEffect};

use super::{Action, Args, CHANGES_SHOWN, Item, files};
use crate::local_time;
use crate::output::safe;

/// Every run of a new workflow is a change, so only its first few are shown.
const FIRST_RUNS_SHOWN: usize = 3;

pub fn describe(items: &[Item], args: &Args) -> String {
    let (bold, mut blocks) = (Style::new().bold(), Vec::new());
    for item in items.iter().filter(|it| it.action != Action::Unchanged) {
        let mut block = format!("{bold}{}{bold:#}: ", safe(&item.name));
        block += &item.action.to_string();
        let version = item.version.filter(|_| !args.dry_run && !args.draft);
        block.extend(version.map(|version| format!(", now version {version}")));
        let most = if item.action == Action::New { FIRST_RUNS_SHOWN } else { CHANGES_SHOWN };
        let mut lines = vec![block];
        lines.extend(item.changes_window.then(|| "  The run window changes at once.".into()));
        lines.extend(files::draw(&item.files));
        lines.extend(item.changes.iter().flat_map(|changes| draw(changes, most)));
        blocks.push(lines.join("\n"));
    }
    let actions = [Action::New, Action::Changed, Action::Unchanged, Action::Undeployed];
    let totals = actions.into_iter().filter_map(|action| {
        let number = items.iter().filter(|it| it.action == action).count();
        (number > 0).then(|| format!("{number} {action}"))
    });
    let verb = match (args.dry_run, args.draft) {
        (true, _) => "A dry run, so nothing was done",
        (_, true) => "Saved as drafts",
        _ => "Deployed",
    };
    let totals = totals.collect::<Vec<_>>().join(", ");
    blocks.extend((!totals.is_empty()).then(|| format!("{verb}: {totals}.")));
    blocks.join("\n\n")
}

pub fn draw_changes(preview: &DeployPreview) -> String {
    draw(preview, CHANGES_SHOWN).join("\n")
}

fn draw(
    DeployPreview { changes, has_schedules, triggers, .. }: &DeployPreview,
    most: usize,
) -> Vec<String> {
    let mut lines = Vec::new();
    for trigger in triggers {
        let style = match trigger.effect {
            TriggerEffect::Removed | TriggerEffect::Stopped => AnsiColor::Red.on_default(),
            TriggerEffect::Reactivated | TriggerEffect::StaysPaused => Style::new(),
        };
        lines.push(format!("  {style}{}{style:#}", safe(&trigger.message)));
    }
    if !has_schedules && changes.slots.is_empty() {
        return lines;
    }
    for slot in changes.slots.iter().take(most) {
        let (color, sign) = match slot.change {
            Some(Change::Removed) => (AnsiColor::Red, '-'),
            _ => (AnsiColor::Green, '+'),
        };
        let (style, at) =
            (color.on_default(), local_time::slot(slot.at.instant(), local_time::zone()));
        let mut about = slot.trigger.clone();
        about.extend(slot.note.as_ref().map(|note| format!("; {note}")));
        lines.push(format!("  {style}{sign} {at}  {}{style:#}", safe(&about)));
    }
    lines.push(match changes.slots.len() {
        slots if slots == CHANGES_SHOWN || slots > most => "  …".to_owned(),
        0 => format!("  No schedule's times change before {}.", changes.until.0.date()),
        _ => format!("  No other run changes before {}.", changes.until.0.date()),
    });
    lines
}
