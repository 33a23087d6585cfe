/**
 * A run window in its long form, with dates and times as the browser's fields spell them. The
 * server reads that too, so a form sends exactly what was typed.
 */

import type { Settings } from "@/api/types";
import { pad, WEEKDAYS } from "@/lib/time";

export interface Period {
  active_start_day: string;
  /** `HH:MM`, or empty while it is half typed. */
  active_start_time: string;
  active_end_day: string;
  active_end_time: string;
}

export interface Special {
  label?: string;
  start_date?: string;
  end_date?: string;
  recurrence?: string;
  recurrence_start?: string;
  active: boolean;
  active_start_time?: string;
  active_end_time?: string;
}

export type Window = {
  time_zone: string;
  regular_hours: Period[];
  special_hours: Special[];
  closed_on?: string[];
};

export const DAY_MINUTES = 1440;

export const minutesOf = (time: string) => Number(time.slice(0, 2)) * 60 + Number(time.slice(3));
export const spellMinutes = (minutes: number) =>
  `${pad(Math.floor(minutes / 60) % 24)}:${pad(minutes % 60)}`;
export const dayIndex = (name: string) => WEEKDAYS.findIndex((day) => day.toUpperCase() === name);

/** By default, an end that is not after the start is on the next day. */
export function period(
  day: number,
  from: string,
  until: string,
  overnight = until <= from,
): Period {
  const name = (day: number) => WEEKDAYS[day % 7]!.toUpperCase();
  return {
    active_start_day: name(day),
    active_start_time: from,
    active_end_day: name(overnight ? day + 1 : day),
    active_end_time: until,
  };
}

/** Turns the maps that the server gives for dates and times into text. */
export function asText(window: Settings) {
  return JSON.parse(JSON.stringify(window), (_, value: Record<string, number>) => {
    const { year, month = 1, day = 1, hours, minutes = 0 } = value;
    if (year !== undefined) return `${String(year).padStart(4, "0")}-${pad(month)}-${pad(day)}`;
    return hours === undefined ? value : `${pad(hours)}:${pad(minutes)}`;
  }) as Window;
}
