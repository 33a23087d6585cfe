/** Fields of a trigger's policy. While one is empty, it shows the workflow's value, else the default. */

import { Checkbox, Stack } from "@mantine/core";
import { useState, type ComponentProps } from "react";
import type { WorkflowDetail } from "@/api/types";
import { ChoiceField, NumberField, SwitchField } from "@/form/fields";
import { useField } from "@/form/Form";
import { readAt } from "@/form/paths";
import { TargetsField } from "@/form/pickers";
import { DurationField } from "@/form/timeFields";

type Props<Field extends (props: never) => unknown> = Omit<Parameters<Field>[0], "path"> & {
  workflow: WorkflowDetail;
  name: string;
};

function inherit<T>(workflow: WorkflowDetail, name: string, fallback?: T) {
  return {
    path: `policy.${name}`,
    fallback: (readAt(workflow.policy, name) as T | undefined) ?? fallback,
  };
}

export function PolicyChoice({ workflow, name, fallback, ...props }: Props<typeof ChoiceField>) {
  return <ChoiceField {...props} {...inherit(workflow, name, fallback)} />;
}

export function PolicySwitch({ workflow, name, fallback, ...props }: Props<typeof SwitchField>) {
  return <SwitchField {...props} {...inherit(workflow, name, fallback)} />;
}

export function PolicyDuration({
  workflow,
  name,
  fallback,
  ...props
}: Props<typeof DurationField>) {
  return <DurationField {...props} {...inherit(workflow, name, fallback)} />;
}

export function PolicyTargets({ workflow, name, ...props }: Props<typeof TargetsField>) {
  return <TargetsField {...props} {...inherit<string[]>(workflow, name)} />;
}

export function PolicyNumber({
  workflow,
  name,
  fallback,
  ...props
}: Props<typeof NumberField> & { fallback?: number }) {
  const inherited = inherit(workflow, name, fallback);
  return (
    <NumberField
      {...props}
      path={inherited.path}
      placeholder={String(inherited.fallback ?? "No limit")}
    />
  );
}

/** One cap of the budget. Only a 0 that somebody has typed removes the workflow's. */
export function PolicyBudget(props: ComponentProps<typeof PolicyNumber>) {
  const { fallback } = inherit<number>(props.workflow, props.name);
  return (
    <PolicyNumber
      {...props}
      min={0}
      // An arrow key would put a 0 into an empty field.
      withKeyboardEvents={false}
      description={fallback ? "Empty keeps the workflow’s cap; 0 removes it." : "0 is no limit."}
    />
  );
}

/** A cap that applies only once it has been asked for. */
export function PolicyCap({
  offered,
  ...props
}: ComponentProps<typeof PolicyNumber> & { offered: number }) {
  const { path, fallback } = inherit<number>(props.workflow, props.name);
  const { value, set } = useField<number>(path);
  const [on, setOn] = useState(value !== undefined);
  if (fallback) return <PolicyNumber {...props} />;
  const toggle = (on: boolean) => {
    setOn(on);
    set(on ? offered : undefined);
  };
  return (
    <Stack gap="xs">
      <Checkbox
        label={`Limit the ${props.label.toLowerCase()}`}
        checked={on}
        onChange={(event) => toggle(event.target.checked)}
      />
      {on && <PolicyNumber {...props} />}
    </Stack>
  );
}
