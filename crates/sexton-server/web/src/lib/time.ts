/**
 * Formats times, and does date arithmetic in the viewer's zone. Slots are computed by the server.
 */

export const viewerZone = Intl.DateTimeFormat().resolvedOptions().timeZone;

type Instant = string | number | Date;

const STYLES = {
  clock: { hour: "2-digit", minute: "2-digit" },
  seconds: { hour: "2-digit", minute: "2-digit", second: "2-digit" },
  weekday: { weekday: "short" },
  day: { day: "numeric", month: "short" },
  date: { weekday: "short", day: "numeric", month: "short" },
  fullDate: { weekday: "short", day: "numeric", month: "short", year: "numeric" },
  numeric: { day: "2-digit", month: "2-digit", year: "numeric" },
  month: { month: "short" },
  monthYear: { month: "long", year: "numeric" },
} satisfies Record<string, Intl.DateTimeFormatOptions>;

const formats = new Map<string, Intl.DateTimeFormat>();

/** A date without a time means the viewer's own midnight. */
export const toDate = (at: Instant) =>
  new Date(typeof at === "string" && at.length === 10 ? `${at}T00:00` : at);

export function show(at: Instant, style: keyof typeof STYLES, timeZone = viewerZone) {
  const key = style + timeZone;
  const format =
    formats.get(key) ?? new Intl.DateTimeFormat("en-GB", { ...STYLES[style], timeZone });
  formats.set(key, format);
  return format
    .format(toDate(at))
    .replace(",", "")
    .replace(/Sept\b/, "Sep");
}

export const showDate = (at: Instant) =>
  show(at, toDate(at).getFullYear() === new Date().getFullYear() ? "date" : "fullDate");
export const showMoment = (at: Instant) => `${showDate(at)}, ${show(at, "clock")}`;
export const city = (zone: string) => zone.slice(zone.lastIndexOf("/") + 1).replaceAll("_", " ");

/** The time in another zone, if it reads differently there. */
export function elsewhere(at: Instant, zone?: string | null) {
  try {
    if (!zone) return;
    const [day, clock] = [show(at, "weekday", zone), show(at, "clock", zone)];
    if (day !== show(at, "weekday")) return `${day} ${clock} ${city(zone)}`;
    if (clock !== show(at, "clock")) return `${clock} ${city(zone)}`;
  } catch {
    // The server may know a zone that is newer than the browser.
  }
}

export function duration(ms: number) {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 9950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  const parts = {
    d: seconds / 86_400,
    h: (seconds / 3600) % 24,
    min: (seconds / 60) % 60,
    s: seconds % 60,
  };
  const all = Object.entries(parts).map(([unit, amount]) => [Math.floor(amount), unit] as const);
  const first = all.findIndex(([amount]) => amount > 0);
  return all
    .slice(first, first + 2)
    .filter(([amount]) => amount > 0)
    .flat()
    .join(" ");
}

export function relative(at: Instant, now: number) {
  const ahead = toDate(at).getTime() - now;
  if (Math.abs(ahead) < 60_000) return ahead > 0 ? "in under a minute" : "just now";
  const unit = Math.abs(ahead) < 86_400_000 ? 60_000 : 3_600_000;
  const length = duration(Math.round(Math.abs(ahead) / unit) * unit);
  return ahead > 0 ? `in ${length}` : `${length} ago`;
}

export const pad = (value: number) => String(value).padStart(2, "0");

export function isoDate(at: Instant = Date.now()) {
  const date = toDate(at);
  return `${date.getFullYear()}-${pad(date.getMonth() + 1)}-${pad(date.getDate())}`;
}

/** An instant's date in a zone. If the browser does not know the zone, the viewer's is used. */
export function dateIn(at: Instant, zone?: string | null) {
  try {
    return show(at, "numeric", zone ?? viewerZone)
      .split("/")
      .reverse()
      .join("-");
  } catch {
    return isoDate(at);
  }
}

export const today = (zone?: string | null) => dateIn(Date.now(), zone);

/** The first instant of a day in a zone. Every zone is a whole number of quarter hours from UTC. */
export function startOfDay(day: string, zone?: string | null) {
  let at = Date.parse(`${day}T00:00Z`) - 15 * 3_600_000;
  while (dateIn(at, zone) < day) at += 900_000;
  return new Date(at).toJSON();
}

export function addDays(day: string, days: number) {
  const date = toDate(day);
  return isoDate(date.setDate(date.getDate() + days));
}

/** The first day of the month that is `months` from this day's. */
export function monthStart(day: string, months = 0) {
  const date = toDate(day);
  return isoDate(new Date(date.getFullYear(), date.getMonth() + months, 1));
}

/** The day of the week, from 0 for Monday. */
export const weekdayOf = (day: string) => (toDate(day).getDay() + 6) % 7;
export const WEEKDAYS = [
  "Monday",
  "Tuesday",
  "Wednesday",
  "Thursday",
  "Friday",
  "Saturday",
  "Sunday",
];

/**
 * Converts a date or time field's value to an instant; `undefined` if it is blank or invalid. As in
 * a schedule, a time in a daylight saving gap becomes the instant of the clock change.
 */
export function instant(local?: string) {
  if (!local) return undefined;
  const [at, asUtc] = [toDate(local), Date.parse(`${local}Z`)];
  const before = () => new Date(+at - 60_000);
  const clock = (date: Date) => +date - date.getTimezoneOffset() * 60_000;
  while (local.length > 10 && clock(before()) >= asUtc) at.setTime(+before());
  return at.toJSON() || undefined;
}

/** Whether a calendar with this last day runs out within the time that schedules warn of it. */
export const endsSoon = (lastDay: string) => lastDay <= addDays(today(), 90);
