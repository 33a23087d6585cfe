/** A run window in its long form, and that form's times and dates as the browser's fields spell them. */

import { pad, WEEKDAYS } from "@/lib/time";

interface Clock {
  hours?: number;
  minutes?: number;
}

export interface Day {
  year: number;
  month: number;
  day: number;
}

export interface Period {
  active_start_day: string;
  active_start_time: Clock;
  active_end_day: string;
  active_end_time: Clock;
}

export interface Special {
  label?: string;
  start_date?: Day | string;
  end_date?: Day | string;
  recurrence?: string;
  recurrence_start?: Day | string;
  active: boolean;
  active_start_time?: Clock | string;
  active_end_time?: Clock | string;
}

export type Window = {
  time_zone: string;
  regular_hours: Period[];
  special_hours: Special[];
  closed_on?: string[];
};

export const DAY_MINUTES = 1440;

export const minutesOf = ({ hours = 0, minutes = 0 }: Clock) => hours * 60 + minutes;
export const spellMinutes = (minutes: number) =>
  `${pad(Math.floor(minutes / 60) % 24)}:${pad(minutes % 60)}`;
export const dayIndex = (name: string) => WEEKDAYS.findIndex((day) => day.toUpperCase() === name);

/** An end that is not after the start is on the next day. */
export function period(day: number, from: number, until: number): Period {
  const clock = (minutes: number) => ({
    hours: Math.floor(minutes / 60) % 24,
    minutes: minutes % 60,
  });
  const name = (day: number) => WEEKDAYS[day % 7]!.toUpperCase();
  return {
    active_start_day: name(day),
    active_start_time: clock(from),
    active_end_day: name(until % DAY_MINUTES <= from ? day + 1 : day),
    active_end_time: clock(until),
  };
}

/** The server reads a special entry's dates and times as text too. */
export function asText(special: Special) {
  const spell = (value: Special[keyof Special]) =>
    typeof value !== "object"
      ? value
      : "year" in value
        ? `${value.year}-${pad(value.month)}-${pad(value.day)}`
        : spellMinutes(minutesOf(value));
  return Object.fromEntries(
    Object.entries(special).map(([key, value]) => [key, spell(value as Special[keyof Special])]),
  ) as { [Key in keyof Special]: Key extends "active" ? boolean : string };
}
