//! The timing and calendar of a schedule or a monitor.

use jiff::ToSpan;
use sexton_time::{
    CalendarName, CalendarRule, Days, Market, Schedule, ScheduleSpec, Timing, Weekdays,
    parse_signed_duration, parse_time,
};

use super::{Context, keys};
use crate::Workflow;
use crate::yaml::{Fields, Node};

pub fn read(fields: &Fields, workflow: &Workflow, context: &Context) -> Option<Schedule> {
    let node = fields.node;
    let errors = node.errors();
    let mut spec = ScheduleSpec {
        timing: timing(fields),
        timezone: fields.read("timezone", Node::parse),
        market: fields.read("market", market),
        calendar: fields.read("calendar", |node| calendar(node, context)).unwrap_or_default(),
        start: fields.read("start", Node::parse),
        end: fields.read("end", Node::parse),
    };
    if node.errors() > errors || node.is_at_error_limit() {
        return None;
    }
    if spec.timing.is_none() && spec.market.is_none() {
        let timings = keys::TIMINGS.join("`, `");
        return fields.missing(format!("a timing is needed: one of `{timings}` or `market`"));
    }
    let zone = workflow.timezone.as_deref().and_then(|name| sexton_time::zone(name).ok());
    spec.inherit_zone(zone.as_ref());
    let schedule = Schedule::new(spec).map_err(|errors| node.report(errors)).ok()?;
    node.report(schedule.check_min_interval(context.limits.min_interval).err());
    node.report_warnings(schedule.warnings());
    warn_of_coverage(node, &schedule, context);
    Some(schedule)
}

fn timing(fields: &Fields) -> Option<Timing> {
    let timing = fields.at_most_one(keys::TIMINGS);
    let days = fields.at_most_one(keys::DAYS);
    if let Some((key, node)) = days.filter(|_| fields.get("at").is_none()) {
        node.error("conflicting_keys", format!("`{key}` goes only with the timing `at`"));
    }
    let (key, node) = timing?;
    Some(match key {
        "cron" => Timing::Cron(node.list(Node::parse)?),
        "every" => Timing::Every(node.parse()?),
        "hourly" => {
            let minute = node.fields(keys::HOURLY)?.read("minute", |node| node.integer(0..=59));
            Timing::Hourly { minute: minute.unwrap_or(0) }
        }
        "at" => {
            let times = node.list(|node| node.parse_with(parse_time));
            let on = match days {
                None => Days::Every,
                Some(("days", node)) => Days::Weekdays(weekdays(node)?),
                Some(("month_days", node)) => Days::MonthDays(month_days(node)?),
                Some((_, node)) => Days::BusinessDays(month_days(node)?),
            };
            Timing::At { times: times?, on }
        }
        "rrule" => Timing::Rrule(node.parse()?),
        _ => Timing::Once(node.parse()?),
    })
}

pub fn weekdays(node: Node) -> Option<Weekdays> {
    Some(node.list(Node::parse::<Weekdays>)?.into_iter().collect())
}

pub fn month_days(node: Node) -> Option<Vec<i32>> {
    node.list(|day| match day.scalar() {
        Some(text) if text.eq_ignore_ascii_case("last") => Some(-1),
        _ => day.integer(-31..=31),
    })
}

fn market(node: Node) -> Option<Market> {
    let fields = node.fields(keys::MARKET)?;
    Some(Market {
        exchange: fields.read("exchange", Node::parse).unwrap_or_default(),
        offset: fields.read("offset", |n| n.parse_with(parse_signed_duration)).unwrap_or_default(),
        when: fields.require("when")?.parse()?,
    })
}

fn calendar(node: Node, context: &Context) -> Option<CalendarRule> {
    let fields = node.fields(keys::CALENDAR)?;
    Some(CalendarRule {
        skip_on: fields.each("skip_on", |node| calendar_name(node, context)),
        shift: fields.read("shift", Node::parse).unwrap_or_default(),
        weekend: fields.read("weekend", weekdays).unwrap_or(Weekdays::SATURDAY_AND_SUNDAY),
    })
}

pub fn calendar_name(node: Node, context: &Context) -> Option<CalendarName> {
    node.parse_with(|text| {
        let name = text.parse()?;
        context.calendars.check_name(&name).map(|()| name)
    })
}

fn warn_of_coverage(node: Node, schedule: &Schedule, context: &Context) {
    const NOTICE_DAYS: i32 = 90;
    let Some((calendar, last)) = schedule.coverage_end(context.calendars) else { return };
    let zone = schedule.zone();
    let is_soon = zone.local(context.now).date().saturating_add(NOTICE_DAYS.days()) >= last;
    let end = match &schedule.spec().timing {
        Some(Timing::Once(moment)) => Some(*moment),
        _ => schedule.spec().end,
    };
    if is_soon && end.is_none_or(|end| end.local(zone).date() > last) {
        let message = format!("`{calendar}` is known only until {last}; later slots are skipped");
        node.warn("calendar_ends", message);
    }
}
