import { percent, range } from "@/lib/format";
import { addDays, isoDate, monthStart, show, toDate } from "@/lib/time";

export const VIEWS = ["day", "week", "month"] as const;
export type View = (typeof VIEWS)[number];

/** One hour or day of the axis. */
interface Cell {
  from: number;
  until: number;
  label: string;
  /** The text above the label. */
  heading?: string;
}

/** The time range that the timeline shows, and the positions of instants in it. */
export interface Span {
  view: View;
  from: string;
  until: string;
  title: string;
  cells: Cell[];
  earlier: string;
  later: string;
  /** An instant's position in the span, from 0 to 1. */
  share: (at: string | number) => number;
  /** The CSS position and width of a stretch of time in the span. */
  cover: (from: string | number, until: string | number) => { left: string; width: string };
}

const HOUR = 3_600_000;

/** A week has `day` in its middle, so that it shows both what has run and what will. */
function bounds(view: View, day: string) {
  if (view === "month")
    return {
      from: monthStart(day),
      until: monthStart(day, 1),
      earlier: monthStart(day, -1),
      later: monthStart(day, 1),
    };
  const [before, length] = view === "week" ? [3, 7] : [0, 1];
  return {
    from: addDays(day, -before),
    until: addDays(day, length - before),
    earlier: addDays(day, -length),
    later: addDays(day, length),
  };
}

export function spanOf(view: View, day: string): Span {
  const { from, until, earlier, later } = bounds(view, day);
  const [start, end] = [+toDate(from), +toDate(until)];
  const share = (at: string | number) =>
    Math.min(1, Math.max(0, (+toDate(at) - start) / (end - start)));
  // A day on which the clocks change has 23 or 25 hours.
  const hours = () =>
    range(Math.ceil((end - start) / HOUR)).map((hour) => {
      const at = start + hour * HOUR;
      return { from: at, until: at + HOUR, label: show(at, "clock").slice(0, 2) };
    });
  const days = () =>
    range(Math.round((end - start) / HOUR / 24)).map((index) => {
      const date = addDays(from, index);
      const heading = show(date, "weekday").slice(0, view === "month" ? 1 : 3);
      return {
        from: +toDate(date),
        until: +toDate(addDays(date, 1)),
        heading,
        label: view === "month" ? String(index + 1) : show(date, "day"),
      };
    });
  const titles = {
    day: show(from, "fullDate"),
    week: `${show(from, "day")} to ${show(end - 1, "day")} ${isoDate(end - 1).slice(0, 4)}`,
    month: show(from, "monthYear"),
  };
  return {
    view,
    from,
    until,
    earlier,
    later,
    share,
    title: titles[view],
    cells: view === "day" ? hours() : days(),
    cover: (from, until) => ({
      left: percent(share(from)),
      width: percent(share(until) - share(from)),
    }),
  };
}
