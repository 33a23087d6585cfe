import { Box, Checkbox } from "@mantine/core";
import { IconBan, IconRepeat, IconX } from "@tabler/icons-react";
import { useState } from "react";
import { answer, api } from "@/api/client";
import { useList } from "@/api/hooks";
import { useCan } from "@/api/session";
import type { Run, Schemas } from "@/api/types";
import { count, words } from "@/lib/format";
import { runLink } from "@/lib/links";
import { addDays, instant } from "@/lib/time";
import { useFilters } from "@/lib/useFilters";
import { RunTable } from "@/parts/RunTable";
import { ActionButton, Control } from "@/ui/buttons";
import type { Column } from "@/ui/DataTable";
import { ChoiceFilter, DateFilter, FixedFilter, ProjectFilter, SearchFilter } from "@/ui/filters";
import { Notice, Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { RUN_STATUSES } from "@/ui/statuses";
import { Message, TextLink } from "@/ui/text";
import { LogMatches } from "./LogMatches";

/** Lists the runs that the URL's filters select, within the workflow `of` if it is given. */
export function RunList({ of }: { of?: string }) {
  const [{ workflow, trigger, project, search, status, date, from, to, dates, grep }] =
    useFilters();
  const range = { from: instant(from), until: instant(to && addDays(to, 1)) };
  const byEnd = dates === "ended";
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
      {(from ?? to) && (
        <ChoiceFilter name="dates" all="Due then" choices={["ended"]} label={() => "Ended then"} />
      )}
    </>
  );
  return (
    <Panel
      title={
        chosen.length ? `${count(chosen.length, "run")} selected` : grep ? "Log lines" : "All runs"
      }
      about={byEnd && "The overview also counts runs that have since been deleted."}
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

/** The runs that a bulk action did not act on. It stays until it is closed. */
function LeftOut({ result, onClose }: { result: Schemas["BulkResult"]; onClose: () => void }) {
  const runs = [...result.left_out, ...result.refused];
  if (runs.length === 0) return null;
  return (
    <Box px="md" pb="sm">
      <Notice
        tone="warn"
        actions={<Control look="small" label="Close" role="operator" onClick={onClose} />}
      >
        Left out {count(runs.length, "run")}:
        <Box mah="12rem" style={{ overflowY: "auto" }}>
          {runs.map(({ id, message }) => (
            <div key={id}>
              <TextLink to={runLink(id)}>#{id}</TextLink> <Message>{message}</Message>
            </div>
          ))}
        </Box>
      </Notice>
    </Box>
  );
}

function Bulk({ runs, onDone }: { runs: Run[]; onDone: (result?: Schemas["BulkResult"]) => void }) {
  const ids = (action: Schemas["RunAction"]) =>
    runs.filter(({ actions }) => actions.includes(action)).map(({ id }) => id);
  const [active, ended] = [ids("cancel"), ids("rerun")];
  const report =
    (verb: string) =>
    ({ runs, refused }: Schemas["BulkResult"]) =>
      `${verb} ${count(runs.length, "run")}${refused[0] ? `; ${refused.length} refused: ${refused[0].message}` : ""}`;
  return (
    <>
      <Control label="Clear" role="operator" icon={IconX} onClick={() => onDone()} />
      <ActionButton
        role="operator"
        label={`Cancel ${active.length}`}
        icon={IconBan}
        disabled={active.length === 0}
        done={report("Canceled")}
        then={onDone}
        confirm={{
          question: `Cancel ${count(active.length, "run")}?`,
          body: "Steps that are running are stopped.",
          danger: true,
        }}
        run={() => answer(api.POST("/runs/cancel", { body: { ids: active } }))}
      />
      <ActionButton
        role="operator"
        label={`Rerun ${ended.length}`}
        icon={IconRepeat}
        disabled={ended.length === 0}
        done={report("Made")}
        then={onDone}
        confirm={{
          question: `Rerun ${count(ended.length, "run")}?`,
          body: "Each gets a new run of all its steps, with the same version and inputs. Those that have since been mended are left out.",
        }}
        run={() => answer(api.POST("/runs/rerun", { body: { ids: ended } }))}
      />
    </>
  );
}
