/** Joins the chunks of a log into lines, a page at a time. */

import type { Got, Schemas } from "@/api/types";

/** `number` orders the lines by when they began. */
export type Line = Schemas["LogView"] & { number: number };

export interface Log {
  /** Only the lines that have this text are kept. It is in lower case. */
  search: string;
  ended: Line[];
  /** A chunk may end in the middle of a line, which its stream's next chunk continues. */
  unended: Map<string, Line>;
  begun: number;
  /** Whether older lines have been left out. */
  isCut: boolean;
  /** Where to read on; null when all has been read. */
  cursor?: string | null;
}

const MAX_LINES = 2000;
const MAX_CHARACTERS = 500_000;
/** Each of thousands of items may leave its last line without an end. */
const MAX_UNENDED = 1000;

export const emptyLog = (search = ""): Log => ({
  search: search.toLowerCase(),
  ended: [],
  unended: new Map(),
  begun: 0,
  isCut: false,
});

// eslint-disable-next-line no-control-regex -- these are a terminal's colour and cursor codes
const ESCAPES = /\x1b\[[\d;?]*[A-Za-z]/g;

/** A progress bar redraws its line after a carriage return. */
const asShown = (text: string) => text.replace(ESCAPES, "").trimEnd().split("\r").at(-1)!;

const matching = (lines: Line[], search: string) =>
  lines
    .map((line) => ({ ...line, text: asShown(line.text) }))
    .filter(({ text }) => text.toLowerCase().includes(search));

export function append(log: Log, { items, next = null }: Got<"/runs/{id}/logs">): Log {
  // A log that has not grown keeps its identity, so that it is not drawn again.
  if (items.length === 0 && next === log.cursor) return log;
  const [ended, unended] = [[] as Line[], new Map(log.unended)];
  const end = (key: string, line: Line) => {
    ended.push(line);
    unended.delete(key);
  };
  let { begun } = log;
  for (const chunk of items) {
    const key = `${chunk.step} ${chunk.item} ${chunk.execution} ${chunk.stream}`;
    for (const text of chunk.text.split(/(?<=\n)/)) {
      const start = unended.get(key);
      const line = start
        ? { ...start, text: start.text + text }
        : { ...chunk, text, number: begun++ };
      if (text.endsWith("\n") || chunk.stream === "system") end(key, line);
      else unended.set(key, line);
    }
  }
  for (const [key, line] of [...unended].slice(0, -MAX_UNENDED)) end(key, line);
  const all = log.ended.concat(matching(ended, log.search));
  return { ...log, ended: all, unended, begun, cursor: next };
}

export const linesOf = ({ ended, unended, search }: Log) =>
  ended.concat(matching([...unended.values()], search)).sort((a, b) => a.number - b.number);

/** As many of the last lines as a browser lays out quickly. */
export function newest(lines: Line[]) {
  let [first, size] = [lines.length, 0];
  while (first > 0 && lines.length - first < MAX_LINES && size < MAX_CHARACTERS)
    size += lines[--first]!.text.length;
  return lines.slice(first);
}

/** Forgets the lines that are too old to be shown. */
export function trim(log: Log): Log {
  const ended = newest(log.ended);
  return ended.length < log.ended.length ? { ...log, ended, isCut: true } : log;
}
