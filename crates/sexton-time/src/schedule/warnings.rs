//! Warns of a schedule's settings that are probably mistakes.

use super::Schedule;
use crate::{
    Days, Period, Shift, Timing, Warning, calendar::name::Kind, rrule::Frequency, text::quoted,
};

impl Schedule {
    /// Returns warnings about settings that are valid but probably not intended.
    pub fn warnings(&self) -> Vec<Warning> {
        let (spec, mut warnings) = (self.spec(), Vec::new());
        let mut warn = |code, path: &str, message: String| {
            warnings.push(Warning { code, path: path.to_owned(), message })
        };
        let crons = match &spec.timing {
            Some(Timing::Cron(crons)) => crons.as_slice(),
            _ => &[],
        };
        for (index, cron) in crons.iter().enumerate() {
            let path = if crons.len() == 1 { "cron".to_owned() } else { format!("cron[{index}]") };
            if cron.either {
                let message = format!(
                    "{} fires when the day of the month matches or the weekday does, not only when both do; \
                     the first Monday of a month is `1#1`",
                    quoted(&cron.to_string())
                );
                warn("day_or_weekday", &path, message);
            }
            if let Some(message) = cron.quartz_weekdays() {
                warn("quartz_weekdays", &path, message);
            }
        }
        let on_month_days = match &spec.timing {
            // In a period of whole weeks, a numbered day is always the same day of the week.
            Some(Timing::At { period: Period::Week | Period::Fiscal(_), .. }) => false,
            Some(Timing::At { on, .. }) => matches!(on, Days::MonthDays(_)),
            Some(Timing::Rrule(rule)) => {
                matches!(rule.parts.frequency, Frequency::Monthly | Frequency::Yearly)
                    && !rule.parts.picks_days()
                    || !rule.parts.month_days.is_empty() && rule.parts.week_days.is_empty()
            }
            _ => crons.iter().any(|cron| {
                let days = cron.month_days;
                cron.picks_month_days()
                    && days.plain | days.from_end != 0
                    && (cron.either || !cron.picks_week_days())
            }),
        };
        let (shift, skip_on) = (spec.calendar.shift, &spec.calendar.skip_on);
        if shift != Shift::None && skip_on.is_empty() {
            let message = format!("`shift: {shift}` does nothing, as `skip_on` blocks no day");
            warn("shift_without_skip_on", "calendar.shift", message);
        } else if shift != Shift::None
            && on_month_days
            && !skip_on.iter().any(|it| it.kind == Kind::Weekends)
        {
            let message = "a slot on an ordinary weekend day is not shifted; add `weekends` to `skip_on` to move it too";
            warn("shift_leaves_weekends", "calendar.skip_on", message.to_owned());
        }
        warnings
    }
}
