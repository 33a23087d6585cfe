//! Run windows, in their long and short forms.

use sexton_time::{
    HourMinute, RegularHours, SpecialHours, Window, WindowSpec, YearMonthDay, Zone, parse_date,
    parse_time, parse_weekday,
};

use super::schedule::{calendar_name, ends_soon};
use super::triggers::label;
use super::{Context, keys};
use crate::yaml::Node;

pub fn window_from(node: Node, context: &Context) -> Option<Window> {
    read(node, None, context)
}

/// Reads only the `run_window` of a workflow, ignoring errors elsewhere. Returns `Some(None)` if
/// there is no window.
pub fn stated_window(root: Node, context: &Context) -> Option<Option<Window>> {
    let value = |key| root.child(key).filter(|node| !node.is_null());
    let Some(node) = value("run_window") else { return Some(None) };
    read(node, value("timezone").and_then(Node::parse), context).map(Some)
}

/// Reads a window. `zone` is the workflow's zone, used if the window names none.
pub fn read(node: Node, zone: Option<Zone>, context: &Context) -> Option<Window> {
    let errors = node.errors();
    let fields = node.fields(keys::WINDOW)?;
    let time_zone = match (fields.get("time_zone"), zone) {
        (None, Some(zone)) => Some(zone),
        _ => fields.require("time_zone").and_then(Node::parse),
    };
    let written = fields.each("regular_hours", regular_hours);
    let special_hours = fields.each("special_hours", special_hours);
    let closed_on = fields.each("closed_on", |node| calendar_name(node, context));
    if node.errors() > errors || node.is_at_error_limit() {
        return None;
    }
    let regular_hours = written.concat();
    match Window::new(WindowSpec { time_zone: time_zone?, regular_hours, special_hours, closed_on })
    {
        Ok(window) => {
            node.report_warnings(window.warnings(context.now));
            if let Some((calendar, last)) = window.coverage_end(context.calendars)
                && ends_soon(last, window.zone(), context)
            {
                let message = format!(
                    "`{calendar}` is known only until {last}; after that the window stays closed"
                );
                node.warn("calendar_ends", message);
            }
            Some(window)
        }
        Err(errors) => {
            node.report(errors.into_iter().map(|error| as_written(error, &written)));
            None
        }
    }
}

/// Rewrites an error's path from the index of a period to the index of its entry in the file. They
/// differ because a short form such as `mon-fri 07:00-17:00` expands to several periods.
fn as_written(error: sexton_time::Error, entries: &[Vec<RegularHours>]) -> sexton_time::Error {
    let mut owners = entries.iter().enumerate().flat_map(|(at, all)| all.iter().map(move |_| at));
    let path = error.path.strip_prefix("regular_hours[").and_then(|rest| {
        let (period, rest) = rest.split_once(']')?;
        Some(format!("regular_hours[{}]{rest}", owners.nth(period.parse().ok()?)?))
    });
    sexton_time::Error { path: path.unwrap_or(error.path), ..error }
}

fn regular_hours(node: Node) -> Option<Vec<RegularHours>> {
    if !node.is_map() {
        return node.parse_with(RegularHours::parse);
    }
    let fields = node.fields(keys::REGULAR_HOURS)?;
    let [start_day, end_day] = ["active_start_day", "active_end_day"]
        .map(|key| fields.require(key)?.parse_with(parse_weekday));
    let [start, end] =
        ["active_start_time", "active_end_time"].map(|key| time(fields.require(key)?));
    Some(vec![RegularHours {
        active_start_day: start_day?,
        active_start_time: start?,
        active_end_day: end_day?,
        active_end_time: end?,
    }])
}

fn special_hours(node: Node) -> Option<SpecialHours> {
    let fields = node.fields(keys::SPECIAL_HOURS)?;
    if fields.get("active").is_none() && fields.get("active_start_time").is_some() {
        fields.missing::<()>("an entry with times needs `active: true` to open them");
    }
    Some(SpecialHours {
        label: label(&fields, "label"),
        start_date: fields.read("start_date", date),
        end_date: fields.read("end_date", date),
        recurrence: fields.read("recurrence", Node::parse),
        recurrence_start: fields.read("recurrence_start", date),
        active: fields.read("active", Node::boolean).unwrap_or(false),
        active_start_time: fields.read("active_start_time", time),
        active_end_time: fields.read("active_end_time", |node| match node.scalar() {
            Some("24:00") => Some(HourMinute::default()),
            _ => time(node),
        }),
    })
}

fn time(node: Node) -> Option<HourMinute> {
    if !node.is_map() {
        let time = node.parse_with(parse_time)?;
        return if time.second() == 0 {
            Some(time.into())
        } else {
            node.expected("a whole minute")
        };
    }
    let fields = node.fields(keys::TIME)?;
    let part = |key, most| fields.read(key, |node| node.integer(0..=most)).unwrap_or(0);
    Some(HourMinute { hours: part("hours", 23), minutes: part("minutes", 59) })
}

fn date(node: Node) -> Option<YearMonthDay> {
    if !node.is_map() {
        return node.parse_with(parse_date).map(YearMonthDay::from);
    }
    let fields = node.fields(keys::DATE)?;
    let [year, month, day] = [("year", 9999), ("month", 12), ("day", 31)]
        .map(|(key, most)| fields.require(key)?.integer(1..=most));
    Some(YearMonthDay { year: year?, month: month?, day: day? })
}
