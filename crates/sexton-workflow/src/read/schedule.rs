//! The timing and calendar of a schedule or a monitor.

use jiff::ToSpan;
use jiff::civil::Date;
use sexton_time::{
    CalendarName, CalendarRule, Days, FiscalYear, Market, Period, Schedule, ScheduleSpec, Timing,
    Weekdays, YearEnd, Zone, parse_month, parse_signed_duration, parse_time, parse_weekday,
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
    spec.inherit_zone(workflow.zone().as_ref());
    let schedule = Schedule::new(spec).map_err(|errors| node.report(errors)).ok()?;
    node.report(schedule.check_min_interval(context.limits.min_interval).err());
    node.report_warnings(schedule.warnings());
    warn_of_coverage(node, &schedule, context);
    Some(schedule)
}

fn timing(fields: &Fields) -> Option<Timing> {
    let timing = fields.at_most_one(keys::TIMINGS);
    let days = fields.at_most_one(keys::DAYS);
    let has = |key| fields.get(key).is_some();
    let refuse = |key, partner: &str| {
        if let Some(node) = fields.get(key) {
            node.error("conflicting_keys", format!("`{key}` goes only with {partner}"));
        }
    };
    match days {
        _ if has("at") => {}
        Some(("days", _)) if has("between") => {}
        Some(("days", _)) => refuse("days", "the timing `at`, or with `every` and `between`"),
        Some((key, _)) => refuse(key, "the timing `at`"),
        None => {}
    }
    if !has("every") {
        refuse("between", "the timing `every`, such as `every: 15m`");
    }
    if !has("month_days") && !has("business_days") {
        refuse("period", "`month_days` or `business_days`, which it counts");
    }
    let (key, node) = timing?;
    Some(match key {
        "cron" => Timing::Cron(node.list(Node::parse)?),
        "every" if let Some(between) = fields.get("between") => {
            let days = fields.get("days").map_or(Some(Weekdays::ALL), weekdays);
            let (every, between) = (node.parse(), between.parse());
            Timing::Between { every: every?, between: between?, days: days? }
        }
        "every" => Timing::Every(node.parse()?),
        "hourly" => {
            let minute = node.fields(keys::HOURLY)?.read("minute", |node| node.integer(0..=59));
            Timing::Hourly { minute: minute.unwrap_or(0) }
        }
        "at" => {
            let times = node.list(|node| node.parse_with(parse_time));
            let period = fields.get("period").map_or(Some(Period::Month), period)?;
            let on = match days {
                None => Days::Every,
                Some(("days", node)) => Days::Weekdays(weekdays(node)?),
                Some(("month_days", node)) => Days::MonthDays(day_numbers(node, &period)?),
                Some((_, node)) => Days::BusinessDays(day_numbers(node, &period)?),
            };
            Timing::At { times: times?, on, period }
        }
        "rrule" => Timing::Rrule(node.parse()?),
        _ => Timing::Once(node.parse()?),
    })
}

pub fn weekdays(node: Node) -> Option<Weekdays> {
    Some(node.list(Node::parse::<Weekdays>)?.into_iter().collect())
}

pub fn day_numbers(node: Node, period: &Period) -> Option<Vec<i32>> {
    node.list(|day| match day.scalar() {
        Some(text) if text.eq_ignore_ascii_case("last") => Some(-1),
        _ => day.integer(-period.longest()..=period.longest()),
    })
}

/// Reads a period's name, or a fiscal year.
pub fn period(node: Node) -> Option<Period> {
    if node.scalar().is_some() {
        return node.parse();
    }
    let fields = node.fields(keys::FISCAL_YEAR)?;
    let weeks = fields.require("weeks").and_then(|node| {
        // People say `4-4-5`.
        let dashed = node.scalar().and_then(|it| it.split('-').map(|n| n.parse().ok()).collect());
        dashed.or_else(|| node.list(|weeks| weeks.integer(1..=13)))
    });
    let ends_on = fields.require("year_ends").and_then(|node| node.parse_with(parse_weekday));
    let end = match fields.exactly_one(&["nearest", "last_in"])? {
        ("nearest", node) => YearEnd::Nearest(node.parse()?),
        (_, node) => YearEnd::LastIn(node.parse_with(parse_month)?),
    };
    let year = FiscalYear::new(weeks?, ends_on?, end);
    year.map(Period::Fiscal).map_err(|error| node.report([error])).ok()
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
        only_on: fields.each("only_on", |node| calendar_name(node, context)),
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

/// Whether a calendar with this last day is about to run out, or has.
pub fn ends_soon(last: Date, zone: &Zone, context: &Context) -> bool {
    const NOTICE_DAYS: i32 = 90;
    zone.local(context.now).date().saturating_add(NOTICE_DAYS.days()) >= last
}

fn warn_of_coverage(node: Node, schedule: &Schedule, context: &Context) {
    let Some((calendar, last)) = schedule.coverage_end(context.calendars) else { return };
    let zone = schedule.zone();
    let end = match &schedule.spec().timing {
        Some(Timing::Once(moment)) => Some(*moment),
        _ => schedule.spec().end,
    };
    if ends_soon(last, zone, context) && end.is_none_or(|end| end.local(zone).date() > last) {
        let message = format!("`{calendar}` is known only until {last}; later slots are skipped");
        node.warn("calendar_ends", message);
    }
}
