//! Blackout windows.

use sexton_time::{Blackout, BlackoutRule, Period, parse_date};

use super::schedule::{day_numbers, weekdays};
use super::triggers::MAX_LABEL_CHARS;
use crate::yaml::{Fields, Node};

const RULES: &[&str] = &["from", "weekdays", "month_days", "yearly"];

pub fn blackouts_from(node: Node) -> Option<Vec<Blackout>> {
    node.list(blackout_from)
}

pub fn blackout_from(node: Node) -> Option<Blackout> {
    let fields = node.fields_of(&[&["name"], RULES, &["to", "enabled"]])?;
    let name = fields.require("name").and_then(|node| node.label(MAX_LABEL_CHARS));
    let enabled = fields.read("enabled", Node::boolean).unwrap_or(true);
    let rule = rule(&fields)?;
    Blackout::new(&name?, enabled, rule).map_err(|error| node.report([error])).ok()
}

fn rule(fields: &Fields) -> Option<BlackoutRule> {
    let (key, node) = fields.exactly_one(RULES)?;
    if let Some(to) = fields.get("to").filter(|_| key != "from") {
        return to.fail("conflicting_keys", format!("`to` goes with `from`, not with `{key}`"));
    }
    Some(match key {
        "from" => {
            let (from, to) = range(fields, |node| node.parse_with(parse_date))?;
            BlackoutRule::Dates { from, to }
        }
        "weekdays" => BlackoutRule::Weekdays(weekdays(node)?),
        "month_days" => BlackoutRule::MonthDays(day_numbers(node, &Period::Month)?),
        _ => {
            let (from, to) = range(&node.fields(&["from", "to"])?, |node| node.parse())?;
            BlackoutRule::Yearly { from, to }
        }
    })
}

/// Reads `from` and `to`. Both are required, since `from` alone could mean one day or for ever.
fn range<T>(fields: &Fields, read: impl Fn(Node) -> Option<T>) -> Option<(T, T)> {
    let [from, to] = ["from", "to"].map(|key| fields.require(key).and_then(&read));
    from.zip(to)
}
