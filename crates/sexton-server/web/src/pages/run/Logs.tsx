import { TextInput } from "@mantine/core";
import { IconDownload } from "@tabler/icons-react";
import { memo, useLayoutEffect, useMemo, useRef, useState } from "react";
import type { RunDetail } from "@/api/types";
import { download } from "@/lib/download";
import { number } from "@/lib/format";
import { show } from "@/lib/time";
import { useFilters } from "@/lib/useFilters";
import { OUTPUTS } from "@/parts/StepGraph";
import { Control } from "@/ui/buttons";
import { ChoiceFilter } from "@/ui/filters";
import { Panel } from "@/ui/layout";
import { Empty, Loaded } from "@/ui/states";
import classes from "./run.module.css";
import { linesOf, useLogs, type Line } from "./useLogs";

const MOST_SHOWN = 2000;

const source = ({ step, item }: Line) => (typeof item === "number" ? `${step}[${item}]` : step);

/** With `item`, only that item's log is fetched. */
export function Logs({ run, step, item }: { run: RunDetail; step?: string; item?: number }) {
  const isItem = item !== undefined;
  const log = useLogs(run.id, run.ended, isItem ? { step, item } : undefined);
  const [{ grep = "" }] = useFilters();
  const [search, setSearch] = useState(grep);
  const chunks = log.data?.chunks;
  const all = useMemo(() => linesOf(chunks ?? []), [chunks]);
  const lines = useMemo(() => {
    const wanted = search.toLowerCase();
    return all.filter(
      (line) => (!step || line.step === step) && line.text.toLowerCase().includes(wanted),
    );
  }, [all, step, search]);
  const save = () =>
    download(
      `run-${run.id}${isItem ? `-${step}-${item}` : ""}.log`,
      lines.map((line) => `${line.at} ${source(line)} ${line.text}\n`).join(""),
    );
  return (
    <Panel
      title="Logs"
      flush
      about={
        lines.length > MOST_SHOWN &&
        `The last ${number(MOST_SHOWN)} of ${number(lines.length)} lines. Search or download to see the rest.`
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
          <Control
            role="viewer"
            look="icon"
            icon={IconDownload}
            label="Download the logs"
            onClick={save}
          />
        </>
      }
    >
      <Loaded query={log}>
        {() =>
          lines.length ? (
            <Lines lines={lines} named={!isItem} />
          ) : (
            <Empty
              title={
                all.length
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
  }, [lines.length]);
  const skipped = Math.max(0, lines.length - MOST_SHOWN);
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
      {lines.slice(skipped).map((line, index) => (
        <div key={skipped + index} data-stream={line.stream}>
          <time>{show(line.at, "seconds")}</time>
          {named && (
            <b title={`${source(line)}, ${line.stream}`}>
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
