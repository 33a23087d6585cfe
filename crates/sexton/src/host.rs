//! This machine's time zone and public holidays, as defaults for commands.

use sexton_time::{CalendarName, Zone};

pub fn zone() -> Option<Zone> {
    sexton_time::zone(jiff::tz::TimeZone::try_system().ok()?.iana_name()?).ok()
}

/// The public holidays of the country that the system's tz database puts a zone in.
pub fn holidays(zone: &Zone) -> Option<CalendarName> {
    let table = std::fs::read_to_string("/usr/share/zoneinfo/zone.tab").ok()?;
    let row = table.lines().find(|row| row.split('\t').nth(2) == Some(zone.name()))?;
    let name: CalendarName = format!("{}_public_holidays", row.get(..2)?).parse().ok()?;
    (!name.is_custom()).then_some(name)
}
