import { Checkbox } from "@mantine/core";
import { useState } from "react";
import { useList } from "@/api/hooks";
import { useCan } from "@/api/session";
import type { Run, Schemas } from "@/api/types";
import { count, words } from "@/lib/format";
import { addDays, instant } from "@/lib/time";
import { useFilters } from "@/lib/useFilters";
import { RunTable } from "@/parts/RunTable";
import type { Column } from "@/ui/DataTable";
import { ChoiceFilter, DateFilter, FixedFilter, ProjectFilter, SearchFilter } from "@/ui/filters";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { RUN_STATUSES } from "@/ui/statuses";
import { Bulk, LeftOut } from "./Bulk";
import { LogMatches } from "./LogMatches";

/** Lists the runs that the URL's filters select, within the workflow `of` if it is given. */
export function RunList({ of }: { of?: string }) {
  const [{ workflow, trigger, project, search, status, date, from, to, dates, grep }] =
    useFilters();
  const range = { from: instant(from), until: instant(to && addDays(to, 1)) };
  // A search of logs can select runs only by when they were due.
  const byEnd = dates === "ended" && !grep;
  const query = {
    workflow: of ?? workflow,
    trigger,
    project,
    search,
    status,
    date,
    ...(byEnd ? { ended_from: range.from, ended_until: range.until } : range),
  };
  const runs = useList("/runs", { query }, { smooth: true, enabled: !grep });
  const listed = runs.data ?? [];
  const { chosen, isTicked, tick } = useSelection(listed, JSON.stringify([query, grep]));
  const [result, setResult] = useState<Schemas["BulkResult"]>();
  const allTicked = listed.every(isTicked);
  const canAct = useCan("operator");
  const boxes: Column<Run> = {
    title: "Select",
    header: (
      <Checkbox
        size="xs"
        aria-label="Select all listed runs"
        checked={allTicked}
        indeterminate={chosen.length > 0 && !allTicked}
        onChange={(event) => tick(event.target.checked ? listed : chosen, event.target.checked)}
      />
    ),
    cell: (run) => (
      <Checkbox
        size="xs"
        aria-label={`Select run ${run.id}`}
        checked={isTicked(run)}
        onChange={(event) => tick([run], event.target.checked)}
      />
    ),
  };
  const filters = (
    <>
      <FixedFilter name="workflow" />
      <FixedFilter name="trigger" />
      {!of && (
        <>
          <SearchFilter />
          <ProjectFilter />
        </>
      )}
      <ChoiceFilter
        name="status"
        all="All statuses"
        choices={RUN_STATUSES}
        label={(choice) => choice.split(",").map(words).join(", ")}
      />
      <DateFilter name="date" label="For" />
      <DateFilter name="from" label="From" />
      <DateFilter name="to" label="To" />
      {(from ?? to) && !grep && (
        <ChoiceFilter name="dates" all="Due then" choices={["ended"]} label={() => "Ended then"} />
      )}
    </>
  );
  return (
    <Panel
      title={
        chosen.length ? `${count(chosen.length, "run")} selected` : grep ? "Log lines" : "All runs"
      }
      about={
        dates === "ended" &&
        (byEnd
          ? "The overview also counts runs that have since been deleted."
          : "A search goes by when runs were due, not by when they ended.")
      }
      flush
      actions={
        chosen.length ? (
          <Bulk
            runs={chosen}
            onDone={(result) => {
              tick(chosen, false);
              setResult(result);
            }}
          />
        ) : (
          filters
        )
      }
    >
      {result && <LeftOut result={result} onClose={() => setResult(undefined)} />}
      {grep ? (
        <LogMatches query={{ ...query, grep }} />
      ) : (
        <RunTable
          query={runs}
          first={canAct && boxes}
          empty={
            <Empty title="No runs to show">
              Each slot leaves a run here, whether or not it ran.
            </Empty>
          }
        />
      )}
    </Panel>
  );
}

/**
 * The ticked runs. A run stays ticked when newer ones push it off the page, until the filter
 * changes.
 */
function useSelection(listed: Run[], filter: string) {
  const [selection, setSelection] = useState({ filter, runs: new Map<number, Run>() });
  if (selection.filter !== filter) setSelection({ filter, runs: new Map() });
  const latest = new Map(listed.map((run) => [run.id, run]));
  return {
    chosen: [...selection.runs].map(([id, run]) => latest.get(id) ?? run),
    isTicked: ({ id }: Run) => selection.runs.has(id),
    tick: (changed: Run[], on: boolean) =>
      setSelection((selection) => {
        const runs = new Map(selection.runs);
        for (const run of changed) {
          if (on) runs.set(run.id, run);
          else runs.delete(run.id);
        }
        return { ...selection, runs };
      }),
  };
}
