import { Checkbox } from "@mantine/core";
import { useSet } from "@mantine/hooks";
import { IconBan, IconRepeat } from "@tabler/icons-react";
import { answer, api } from "@/api/client";
import { useList } from "@/api/hooks";
import { useCan } from "@/api/session";
import type { Run, Schemas } from "@/api/types";
import { count, words } from "@/lib/format";
import { addDays, instant } from "@/lib/time";
import { useFilters } from "@/lib/useFilters";
import { RunTable } from "@/parts/RunTable";
import { ActionButton } from "@/ui/buttons";
import type { Column } from "@/ui/DataTable";
import { ChoiceFilter, DateFilter, FixedFilter, ProjectFilter, SearchFilter } from "@/ui/filters";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { RUN_STATUSES } from "@/ui/statuses";

/** Lists the runs that the URL's filters select, within the workflow `of` if it is given. */
export function RunList({ of }: { of?: string }) {
  const [{ workflow, trigger, project, search, status, from, to }] = useFilters();
  const query = {
    workflow: of ?? workflow,
    trigger,
    project,
    search,
    status,
    from: instant(from),
    until: instant(to && addDays(to, 1)),
  };
  const runs = useList("/runs", { query }, { smooth: true });
  const ticked = useSet<number>();
  const listed = runs.data ?? [];
  const chosen = listed.filter(({ id }) => ticked.has(id));
  const tick = (runs: Run[], on: boolean) =>
    runs.forEach(({ id }) => (on ? ticked.add(id) : ticked.delete(id)));
  const boxes: Column<Run> = {
    title: "Select",
    header: (
      <Checkbox
        size="xs"
        aria-label="Select all listed runs"
        checked={chosen.length === listed.length}
        indeterminate={chosen.length > 0 && chosen.length < listed.length}
        onChange={(event) => tick(listed, event.target.checked)}
      />
    ),
    cell: (run) => (
      <Checkbox
        size="xs"
        aria-label={`Select run ${run.id}`}
        checked={ticked.has(run.id)}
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
      <DateFilter name="from" label="From" />
      <DateFilter name="to" label="To" />
    </>
  );
  return (
    <Panel
      title={chosen.length ? `${count(chosen.length, "run")} selected` : "All runs"}
      flush
      actions={chosen.length ? <Bulk runs={chosen} onDone={() => ticked.clear()} /> : filters}
    >
      <RunTable
        query={runs}
        first={useCan("editor") && boxes}
        empty={
          <Empty title="No runs to show">Each slot leaves a run here, whether or not it ran.</Empty>
        }
      />
    </Panel>
  );
}

function Bulk({ runs, onDone }: { runs: Run[]; onDone: () => void }) {
  const ids = (ended: boolean) => runs.filter((run) => run.ended === ended).map(({ id }) => id);
  const [active, ended] = [ids(false), ids(true)];
  const report =
    (verb: string) =>
    ({ runs, refused }: Schemas["BulkResult"]) =>
      `${verb} ${count(runs.length, "run")}${refused[0] ? `; ${refused.length} refused: ${refused[0].message}` : ""}`;
  return (
    <>
      <ActionButton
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
        label={`Rerun ${ended.length}`}
        icon={IconRepeat}
        disabled={ended.length === 0}
        done={report("Made")}
        then={onDone}
        confirm={{
          question: `Rerun ${count(ended.length, "run")}?`,
          body: "Each gets a new run of all its steps, with the same version and inputs.",
        }}
        run={() => answer(api.POST("/runs/rerun", { body: { ids: ended } }))}
      />
    </>
  );
}
