import { Drawer } from "@mantine/core";
import { useMemo } from "react";
import { useGet } from "@/api/hooks";
import { count, number, words } from "@/lib/format";
import { addDays, isoDate, show, toDate, viewerZone } from "@/lib/time";
import { useFilters } from "@/lib/useFilters";
import { RepairDialog } from "@/parts/Repair";
import { ChoiceFilter, DayStepper, FixedFilter, ProjectFilter, SearchFilter } from "@/ui/filters";
import { Notice, Page, Panel } from "@/ui/layout";
import { Empty, Loaded } from "@/ui/states";
import { Attention } from "./Attention";
import { Chart } from "./Chart";
import { Details } from "./Details";
import { chainsOf, isLate, type Lane, type Plan as PlanView } from "./lanes";
import { WhatIf, WhatIfNotice } from "./WhatIf";

const SHOWN = { deadlines: "With deadlines", late: "At risk or missed" };

export default function Plan() {
  const [{ date, project, workflow, late, search = "", only, open, repair }, set] = useFilters();
  const query = useGet(
    "/plan",
    { query: { date, project, workflow, late, zone: viewerZone } },
    { smooth: true },
  );
  const plan = query.data;
  const chains = useMemo(() => (plan ? chainsOf(plan) : []), [plan]);
  const lanes = useMemo(() => new Map(chains.flat().map((it) => [it.workflow, it])), [chains]);
  const day = date && +toDate(date) ? isoDate(date) : (plan?.date ?? isoDate());
  const selected = lanes.get(open ?? "");
  // Without a date the server picks the most urgent one, which must not change under a reader.
  const onOpen = (open: string) => set({ open, date: day });

  // A filter keeps whole chains, as a run is explained by those on its way.
  const isNamed = (lane: Lane) => lane.workflow.toLowerCase().includes(search.toLowerCase());
  const isWanted = ({ deadlines }: Lane) =>
    only === "late" ? deadlines.some(isLate) : !only || deadlines.length > 0;
  const shown = chains.filter((chain) => chain.some(isNamed) && chain.some(isWanted));
  return (
    <Page
      title="Plan"
      about="A date’s runs, past and expected, against their deadlines."
      actions={
        <>
          <FixedFilter name="workflow" />
          <SearchFilter />
          <ProjectFilter />
          <ChoiceFilter
            name="only"
            all="All workflows"
            choices={Object.keys(SHOWN)}
            label={(choice) => SHOWN[choice as keyof typeof SHOWN] ?? choice}
          />
        </>
      }
    >
      <WhatIfNotice />
      {plan?.more_workflows && (
        <Notice tone="warn">
          There are more than the 2,000 workflows that a plan covers. Choose a project to see the
          rest.
        </Notice>
      )}
      {plan && <Attention plan={plan} lanes={lanes} onOpen={onOpen} />}
      <Panel
        title={`For ${show(day, "fullDate")}`}
        about={plan && summarize(plan)}
        flush
        actions={
          <>
            {plan && <WhatIf plan={plan} look="small" />}
            <DayStepper
              day={day}
              earlier={addDays(day, -1)}
              later={addDays(day, 1)}
              present="Now"
              onChange={(date) => set({ date })}
            />
          </>
        }
      >
        <Loaded query={query}>
          {(plan) =>
            shown.length > 0 ? (
              <Chart key={plan.date} {...{ plan, selected, onOpen }} chains={shown} />
            ) : chains.length > 0 ? (
              <Empty title="No workflow matches" />
            ) : (
              <Empty title="No runs for this date">
                The plan shows the runs that have been made for a date, and those that schedules
                will lead to.
              </Empty>
            )
          }
        </Loaded>
      </Panel>
      <Drawer
        opened={Boolean(selected) && !repair}
        onClose={() => set({ open: null })}
        position="right"
        size={440}
        title={open}
        overlayProps={{ backgroundOpacity: 0.15 }}
      >
        {plan && selected && <Details lane={selected} plan={plan} />}
      </Drawer>
      <RepairDialog then={() => set({ date: day })} />
    </Page>
  );
}

function summarize({ runs, deadlines, shortened }: PlanView) {
  const states = (["at_risk", "missed", "on_track", "met"] as const).flatMap((state) => {
    const { length } = deadlines.filter((deadline) => deadline.state === state);
    return length ? `${number(length)} ${words(state).toLowerCase()}` : [];
  });
  const unknown = new Set(runs.filter((it) => it.unknown_steps.length).map((it) => it.workflow));
  return [
    `${count(runs.length, "run")}.`,
    states.length ? `Deadlines: ${states.join(", ")}.` : "No deadlines.",
    unknown.size > 0 &&
      `Steps of ${count(unknown.size, "workflow")} have no history, and count as instant.`,
    shortened.length > 0 &&
      `Only the nearest runs of ${count(shortened.length, "workflow")} are shown.`,
  ]
    .filter(Boolean)
    .join(" ");
}
