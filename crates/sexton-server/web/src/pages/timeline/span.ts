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

/** A time axis, and the positions of instants on it. */
export interface Scale {
  cells: Cell[];
  /** An instant's position in the span, from 0 to 1. */
  share: (at: string | number) => number;
  /** The CSS position and width of a stretch of time in the span. */
  cover: (from: string | number, until: string | number) => { left: string; width: string };
}

/** The time range that the timeline shows. */
export interface Span extends Scale {
  view: View;
  from: string;
  until: string;
  title: string;
  earlier: string;
  later: string;
}

const HOUR = 3_600_000;

function scaleOf(start: number, end: number, cells: Cell[]): Scale {
  const share = (at: string | number) =>
    Math.min(1, Math.max(0, (+toDate(at) - start) / (end - start)));
  return {
    cells,
    share,
    cover: (from, until) => ({
      left: percent(share(from)),
      width: percent(Math.max(0, share(until) - share(from))),
    }),
  };
}

const CELL_MINUTES = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440];
const MAX_CELLS = 10;

/** An axis that fits two instants, with cells that begin at round local times. */
export function scaleAround(first: number, last: number): Scale {
  const length = (last - first) / 60_000;
  const minutes =
    CELL_MINUTES.find((minutes) => minutes * MAX_CELLS >= length) ??
    Math.ceil(length / MAX_CELLS / 1440) * 1440;
  const margin = (minutes * 60_000) / 5;
  const begin = new Date(first - margin);
  const offset = Math.floor((begin.getHours() * 60 + begin.getMinutes()) / minutes) * minutes;
  const edge = (index: number) => new Date(begin).setHours(0, offset + index * minutes, 0, 0);
  const cells: Cell[] = [];
  for (let index = 1, from = Math.min(edge(0), +begin); from < last + margin; index++) {
    const until = edge(index);
    // The clocks may skip a cell's local time.
    if (until <= from) continue;
    const isNewDay = cells.length === 0 || isoDate(from) !== isoDate(cells.at(-1)!.from);
    cells.push({
      from,
      until,
      label: show(from, "clock"),
      heading: isNewDay ? show(from, "day") : "",
    });
    from = until;
  }
  return scaleOf(cells[0]!.from, cells.at(-1)!.until, cells);
}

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
    title: titles[view],
    ...scaleOf(start, end, view === "day" ? hours() : days()),
  };
}
