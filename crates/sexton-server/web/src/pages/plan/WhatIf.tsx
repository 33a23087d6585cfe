import { IconFlask, IconX } from "@tabler/icons-react";
import { fieldError } from "@/api/client";
import { FormButton } from "@/form/Form";
import { PickOne } from "@/form/Pick";
import { DurationField } from "@/form/timeFields";
import { setFilters, useFilters } from "@/lib/useFilters";
import { Control, type ControlProps } from "@/ui/buttons";
import { Notice } from "@/ui/layout";
import { Quiet } from "@/ui/text";
import type { Plan } from "./lanes";
import { hasEnded } from "./words";

/** The URL keeps the delays as the API takes them: `prices=40m,report=1h`. */
function useDelays() {
  const [{ late = "" }] = useFilters();
  return late
    .split(",")
    .filter(Boolean)
    .map((part) => part.split("="));
}

export function WhatIf({
  plan,
  workflow,
  look,
}: { plan: Plan; workflow?: string } & Pick<ControlProps, "look">) {
  const delays = useDelays();
  const open = new Set(plan.runs.filter((run) => !hasEnded(run)).map((run) => run.workflow));
  if (workflow ? !open.has(workflow) : open.size === 0) return null;
  const initial: { workflow?: string; by?: string } = { workflow, by: "30m" };
  const ask = ({ workflow, by }: typeof initial) => {
    if (!workflow) return Promise.reject(fieldError("workflow", "Choose a workflow."));
    if (!by) return Promise.reject(fieldError("by", "Say how much longer."));
    const all = [...delays.filter(([name]) => name !== workflow), [workflow, by]];
    return Promise.resolve(all.map((delay) => delay.join("=")).join());
  };
  return (
    <FormButton
      role="viewer"
      look={look}
      icon={IconFlask}
      label="What if…"
      title="What if a run is late?"
      submitLabel="Show"
      initial={initial}
      submit={ask}
      then={(late) => setFilters({ late, date: plan.date, open: null })}
    >
      <PickOne
        path="workflow"
        label="Workflow"
        items={[...open].sort().map((value) => ({ value, label: value }))}
      />
      <DurationField path="by" label="Takes longer by" />
      <Quiet>This only asks the forecast. It changes nothing, and tells nobody.</Quiet>
    </FormButton>
  );
}

export function WhatIfNotice() {
  const delays = useDelays();
  if (delays.length === 0) return null;
  return (
    <Notice
      tone="held"
      actions={
        <Control
          role="viewer"
          look="small"
          icon={IconX}
          label="Show the real plan"
          onClick={() => setFilters({ late: null })}
        />
      }
    >
      This is what would happen if{" "}
      <b>{delays.map(([name, by]) => `${name} took ${by} longer`).join(", and ")}</b>.
    </Notice>
  );
}
