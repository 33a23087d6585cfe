//! Recognises other schedulers' cron dialects, so that an error can say what to write in their
//! place.

use super::{Cron, DAYS_FROM_SUNDAY, WeekDays};
use crate::text::{digits, quoted};

/// Returns advice for an expression that failed to parse, if it is in another scheduler's dialect.
pub(super) fn explain(text: &str) -> Option<String> {
    let text = text.trim();
    if let Some((_, after)) = text.split_once("TZ=").or(text.split_once("tz=")) {
        let zone = after.split_whitespace().next().unwrap_or_default().trim_matches(['"', '\'']);
        let zone = crate::zone(zone).map_or("ZONE".to_owned(), |zone| zone.to_string());
        return Some(format!(
            "a zone (`CRON_TZ=`, `TZ=`) is no part of the expression; give it as `timezone: {zone}` \
             in a file, or as `--tz {zone}` on the command line"
        ));
    }
    let upper = text.to_ascii_uppercase();
    if upper.starts_with("RATE(") {
        return Some("for AWS's `rate(...)` use the key `every`, as in `every: 5m`".to_owned());
    }
    let wrapped = upper.strip_prefix("CRON(").map(|inside| inside.trim_end_matches(')'));
    let fields: Vec<&str> = wrapped.unwrap_or(&upper).split_whitespace().collect();
    let is_hash = |item: &str| item == "H" || item.starts_with("H/") || item.starts_with("H(");
    if fields.iter().flat_map(|field| field.split(',')).any(is_hash) {
        return Some(
            "`H` is Jenkins's way to spread jobs out; write a number (or `*/15` for `H/15`), and \
             set the policy's `jitter` to spread the runs"
                .to_owned(),
        );
    }
    let (year, rest) = fields.split_last()?;
    let names_year = year.get(..4).and_then(digits::<u32>).is_some();
    let whose = match rest {
        [_, _, "?", _, _] | [_, _, _, _, "?"] => "the sixth field is AWS's year",
        [_, _, _, _, _] if names_year || wrapped.is_some() => "the sixth field is AWS's year",
        [_, _, _, _, _, _] if names_year || *year == "*" => "the seventh field is Quartz's year",
        _ => return None,
    };
    let (week_day, before) = rest.split_last()?;
    let week_day = match rest.contains(&"?") {
        true => by_name(week_day, 1).unwrap_or_else(|| (*week_day).to_owned()),
        false => (*week_day).to_owned(),
    };
    let written = format!("{} {week_day}", before.join(" "));
    Cron::parse(written.clone()).ok()?;
    let bounds = if *year == "*" { "" } else { ", and bound the years with `start` and `end`" };
    Some(format!("{whose}, which cron does not have; write {}{bounds}", quoted(&written)))
}

/// Replaces the numbers in a weekday field with names. `sunday` is the number of Sunday.
fn by_name(field: &str, sunday: usize) -> Option<String> {
    let mut named = String::new();
    for letter in field.chars() {
        match letter.to_digit(10).filter(|_| !named.ends_with(['#', '/'])) {
            Some(number) => {
                let day = DAYS_FROM_SUNDAY[(number as usize).checked_sub(sunday)? % 7];
                named += &day[..3].to_ascii_uppercase();
            }
            None => named.push(letter),
        }
    }
    Some(named)
}

impl Cron {
    /// Returns a warning if the expression has Quartz's `?`, and Quartz would read its weekday
    /// numbers differently.
    pub(crate) fn quartz_weekdays(&self) -> Option<String> {
        let mut fields = self.text.rsplit(' ');
        let field = fields.next().filter(|_| fields.nth(1) == Some("?"))?;
        let (here, there) = (by_name(field, 0)?, by_name(field, 1)?);
        (WeekDays::parse(&there).ok()? != self.week_days).then(|| {
            format!(
                "the weekday {} means {} here, where Sunday is 0, but {} in Quartz and on AWS, where \
                 Sunday is 1; write the names of the days that you mean",
                quoted(field),
                quoted(&here),
                quoted(&there)
            )
        })
    }
}
