import { TextInput } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { IconDownload } from "@tabler/icons-react";
import { memo, useLayoutEffect, useMemo, useRef, useState } from "react";
import type { RunDetail } from "@/api/types";
import { download } from "@/lib/download";
import { stepName } from "@/lib/format";
import { show } from "@/lib/time";
import { useFilters } from "@/lib/useFilters";
import { OUTPUTS } from "@/parts/StepGraph";
import { ActionButton } from "@/ui/buttons";
import { ChoiceFilter } from "@/ui/filters";
import { Panel } from "@/ui/layout";
import { Empty, Loaded } from "@/ui/states";
import { linesOf, newest, type Line } from "./log";
import classes from "./run.module.css";
import { readWhole, useLogs } from "./useLogs";

/** With `step` or `item`, only that one's log is fetched. */
export function Logs({ run, step, item }: { run: RunDetail; step?: string; item?: number }) {
  const isItem = item !== undefined;
  const source = { id: run.id, step, item };
  const [{ grep = "" }] = useFilters();
  const [search, setSearch] = useState(grep);
  const [wanted] = useDebouncedValue(search, 200);
  const query = useLogs(source, run.ended, wanted);
  const log = query.data;
  const { lines, isCut } = useMemo(() => {
    const all = log ? linesOf(log) : [];
    const lines = newest(all);
    return { lines, isCut: log?.isCut || lines.length < all.length };
  }, [log]);
  const save = async () =>
    download(
      `run-${run.id}${isItem ? `-${step}-${item}` : ""}.log`,
      linesOf(await readWhole(source, search)).map(
        (line) => `${line.at} ${stepName(line)} ${line.text}\n`,
      ),
    );
  return (
    <Panel
      title="Logs"
      flush
      about={
        wanted && query.isPlaceholderData
          ? "Searching…"
          : isCut && "Only the newest lines are shown. Search or download to see the rest."
      }
      actions={
        <>
          <TextInput
            type="search"
            w={160}
            aria-label="Search the logs"
            placeholder="Search"
            value={search}
            onChange={(event) => setSearch(event.target.value)}
          />
          {!isItem && (
            <ChoiceFilter
              name="step"
              all="All steps"
              choices={run.steps.map(({ id }) => id).filter((id) => id !== OUTPUTS)}
              label={String}
            />
          )}
          <ActionButton
            role="viewer"
            look="icon"
            icon={IconDownload}
            label="Download the logs"
            run={save}
          />
        </>
      }
    >
      <Loaded query={query}>
        {({ search }) =>
          lines.length ? (
            <Lines lines={lines} named={!isItem} />
          ) : (
            <Empty
              title={
                search
                  ? "No line matches"
                  : run.ended
                    ? "Nothing was printed"
                    : "Nothing has been printed yet"
              }
            />
          )
        }
      </Loaded>
    </Panel>
  );
}

/** The log scrolls with new lines, unless the reader has scrolled up. */
const Lines = memo(function Lines({ lines, named }: { lines: Line[]; named: boolean }) {
  const box = useRef<HTMLDivElement>(null);
  const following = useRef(true);
  useLayoutEffect(() => {
    if (following.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [lines]);
  return (
    <div
      ref={box}
      className={classes.log}
      role="log"
      aria-label="Log lines"
      tabIndex={0}
      onScroll={({ currentTarget: { scrollTop, clientHeight, scrollHeight } }) =>
        (following.current = scrollHeight - scrollTop - clientHeight < 24)
      }
    >
      {lines.map((line) => (
        <div key={line.number} data-stream={line.stream}>
          <time>{show(line.at, "seconds")}</time>
          {named && (
            <b title={`${stepName(line)}, ${line.stream}`}>
              <bdi>{line.step}</bdi>
              {typeof line.item === "number" && `[${line.item}]`}
            </b>
          )}
          <span>{line.text}</span>
        </div>
      ))}
    </div>
  );
});
