import { useQuery } from "@tanstack/react-query";
import { get } from "@/api/hooks";
import type { Schemas } from "@/api/types";

type Chunk = Schemas["LogView"];

const PAGE = 1000;

/** A run's log so far, or one item's. Each refresh asks only for what has been added. */
export function useLogs(id: number, ended: boolean, only?: { step?: string; item: number }) {
  return useQuery({
    // `ended` is in the key, so that the last lines are fetched when the run ends.
    queryKey: ["/runs/{id}/logs", id, ended, only],
    queryFn: async ({ client, queryKey, signal }) => {
      type Log = { chunks: Chunk[]; cursor?: string | null };
      let { chunks, cursor } = client.getQueryData<Log>(queryKey) ?? { chunks: [] };
      for (let more = cursor !== null; more;) {
        const page = await get(
          "/runs/{id}/logs",
          { path: { id }, query: { ...only, limit: PAGE, cursor: cursor ?? undefined } },
          signal,
        );
        // A log that has not grown keeps its identity, so that it is not drawn again.
        if (page.items.length) chunks = chunks.concat(page.items);
        cursor = page.next ?? null;
        more = cursor !== null && page.items.length === PAGE;
      }
      return { chunks, cursor };
    },
    placeholderData: (previous) => previous,
    structuralSharing: false,
  });
}

export type Line = Chunk;

// eslint-disable-next-line no-control-regex -- these are a terminal's colour and cursor codes
const ESCAPES = /\x1b\[[\d;?]*[A-Za-z]/g;

/** A chunk may end in the middle of a line, which the stream's next chunk continues. */
export function linesOf(chunks: Chunk[]): Line[] {
  const lines: Line[] = [];
  const unended = new Map<string, Line>();
  for (const chunk of chunks) {
    const key = `${chunk.step} ${chunk.item} ${chunk.execution} ${chunk.stream}`;
    for (const piece of chunk.text.split(/(?<=\n)/)) {
      let line = unended.get(key);
      if (!line) lines.push((line = { ...chunk, text: "" }));
      line.text += piece;
      if (piece.endsWith("\n") || chunk.stream === "system") unended.delete(key);
      else unended.set(key, line);
    }
  }
  // A progress bar redraws its line after a carriage return.
  return lines.map((line) => ({
    ...line,
    text: line.text.replace(ESCAPES, "").trimEnd().split("\r").at(-1)!,
  }));
}
