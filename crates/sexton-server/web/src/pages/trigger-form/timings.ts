/** The choices of the Cadence tab, and the keys of a schedule that each of them starts from. */

import type { Settings } from "@/api/types";
import { addDays, today } from "@/lib/time";

export const BASES = {
  calendar: "Calendar",
  trading_days: "Trading days",
  hours: "Market hours",
  open: "Market open",
  close: "Market close",
};
export type Basis = keyof typeof BASES;
export const isBell = (basis?: string) => basis === "open" || basis === "close";

export const FREQUENCIES = {
  every: "Every X minutes",
  hourly: "Hourly",
  daily: "Every day",
  weekdays: "Weekdays",
  weekly: "Weekly",
  monthly: "Monthly",
  period: "Quarterly or fiscal",
  cron: "Cron",
  once: "Once",
  rrule: "Recurrence rule",
};
export type Frequency = keyof typeof FREQUENCIES;

const WEEKDAYS = ["mon", "tue", "wed", "thu", "fri"];
export const TIMING_KEYS = [
  "every",
  "between",
  "hourly",
  "at",
  "days",
  "month_days",
  "business_days",
  "period",
  "cron",
  "once",
  "rrule",
];

export function frequencyOf(values: Settings): Frequency {
  const own = (["every", "hourly", "cron", "once", "rrule"] as const).find((key) => key in values);
  if (own) return own;
  if (values.period) return "period";
  if (values.month_days ?? values.business_days) return "monthly";
  if (!Array.isArray(values.days)) return "daily";
  return values.days.join() === WEEKDAYS.join() ? "weekdays" : "weekly";
}

/** Run times carry over from one choice to the next. */
export function startingKeys(
  frequency: Frequency,
  { at = ["09:00"], start, timezone }: Settings,
): Settings {
  const tomorrow = `${addDays(today(timezone as string | undefined), 1)}T09:00`;
  return {
    every: { every: "15m" },
    hourly: { hourly: { minute: 0 } },
    daily: { at },
    weekdays: { at, days: WEEKDAYS },
    weekly: { at, days: ["mon"] },
    monthly: { at, month_days: [1] },
    period: { at, business_days: [-1], period: "quarter" },
    cron: { cron: "0 9 * * 1-5" },
    once: { once: tomorrow },
    rrule: { rrule: "FREQ=MONTHLY;BYDAY=1MO", start: start ?? tomorrow },
  }[frequency];
}
