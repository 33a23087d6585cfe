/** Reads a run's log. It may hold gigabytes, so only a search or a download reads all of it. */

import { useQuery } from "@tanstack/react-query";
import { get } from "@/api/hooks";
import { append, emptyLog, trim, type Log } from "./log";

/** The log of a run, of one of its steps, or of one item. */
export interface LogSource {
  id: number;
  step?: string;
  item?: number;
}

const PAGE = 100;
/** A chunk holds anything from one line to thousands, so more are asked for only if needed. */
const TAILS = [20, PAGE, 1000];

function reader({ id, ...only }: LogSource, signal?: AbortSignal) {
  return (query: { limit: number; cursor?: string; tail?: boolean }) =>
    get("/runs/{id}/logs", { path: { id }, query: { ...only, ...query } }, signal);
}
type Read = ReturnType<typeof reader>;

/** Reads every page that `log` lacks. `keep` may drop lines after each. */
async function readOn(read: Read, log: Log, keep = (log: Log) => log) {
  while (log.cursor !== null) {
    const page = await read({ limit: PAGE, cursor: log.cursor });
    log = keep(append(log, page));
    if (page.items.length < PAGE) break;
  }
  return log;
}

async function readTail(read: Read) {
  let log = emptyLog();
  for (const limit of TAILS) {
    const page = await read({ limit, tail: true });
    log = trim(append(emptyLog(), page));
    if (log.isCut || page.items.length < limit) return log;
  }
  return { ...log, isCut: true };
}

/** Reads what has been added. If that is over a page, it skips to the end. */
async function follow(read: Read, log?: Log) {
  if (!log) return readTail(read);
  if (log.cursor === null) return log;
  const page = await read({ limit: PAGE, cursor: log.cursor });
  return page.items.length < PAGE ? trim(append(log, page)) : readTail(read);
}

export const readWhole = (source: LogSource, search: string) =>
  readOn(reader(source), emptyLog(search));

/** The newest lines of a log, or the newest that have the text `search`. */
export function useLogs(source: LogSource, ended: boolean, search: string) {
  return useQuery<Log>({
    // `ended` is in the key, so that the last lines are fetched when the run ends.
    queryKey: ["/runs/{id}/logs", source, ended, search],
    queryFn: ({ client, queryKey, signal }) => {
      const [read, log] = [reader(source, signal), client.getQueryData<Log>(queryKey)];
      return search ? readOn(read, log ?? emptyLog(search), trim) : follow(read, log);
    },
    placeholderData: (previous) => previous,
    structuralSharing: false,
  });
}
