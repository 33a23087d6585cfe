/** Fields of a trigger's policy. An empty field shows the workflow's value, or else the default. */

import { Checkbox, Stack } from "@mantine/core";
import { useState, type ComponentProps } from "react";
import type { Settings } from "@/api/types";
import { ChoiceField, NumberField, SwitchField } from "@/form/fields";
import { useField } from "@/form/Form";
import { readAt } from "@/form/paths";
import { TargetsField } from "@/form/pickers";
import { DurationField } from "@/form/timeFields";

type Props<Field extends (props: never) => unknown> = Omit<
  Parameters<Field>[0],
  "path" | "fallback"
> & {
  /** The workflow's policy, over the defaults that the server gives. */
  inherited: Settings;
  name: string;
};

function inherit<T>(inherited: Settings, name: string) {
  return { path: `policy.${name}`, fallback: readAt(inherited, name) as T | undefined };
}

export function PolicyChoice({ inherited, name, ...props }: Props<typeof ChoiceField>) {
  return <ChoiceField {...props} {...inherit<string>(inherited, name)} />;
}

export function PolicySwitch({ inherited, name, ...props }: Props<typeof SwitchField>) {
  return <SwitchField {...props} {...inherit<boolean>(inherited, name)} />;
}

export function PolicyDuration({ inherited, name, ...props }: Props<typeof DurationField>) {
  return <DurationField {...props} {...inherit<string>(inherited, name)} />;
}

export function PolicyTargets({ inherited, name, ...props }: Props<typeof TargetsField>) {
  return <TargetsField {...props} {...inherit<string[]>(inherited, name)} />;
}

export function PolicyNumber({ inherited, name, ...props }: Props<typeof NumberField>) {
  const { path, fallback } = inherit<number>(inherited, name);
  return <NumberField {...props} path={path} placeholder={String(fallback ?? "No limit")} />;
}

/** One cap of the budget. Only a 0 that somebody has typed removes the workflow's. */
export function PolicyBudget(props: ComponentProps<typeof PolicyNumber>) {
  const { fallback } = inherit<number>(props.inherited, props.name);
  return (
    <PolicyNumber
      {...props}
      min={0}
      description={fallback ? "Empty keeps the workflow’s cap; 0 removes it." : "0 is no limit."}
    />
  );
}

/** A cap with a checkbox that switches it on. An inherited cap cannot be switched off. */
export function PolicyCap({
  offered,
  ...props
}: ComponentProps<typeof PolicyNumber> & { offered: number }) {
  const { path, fallback } = inherit<number>(props.inherited, props.name);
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
