/** Fields whose choices come from the server. */

import { Stack } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { useMemo, type ReactNode } from "react";
import { useGet } from "@/api/hooks";
import { Scope, useCan } from "@/api/session";
import type { Item } from "@/api/types";
import { Quiet } from "@/ui/text";
import { EditSecret } from "./EditSecret";
import { EditTarget } from "./EditTarget";
import type { FieldProps } from "./fields";
import { useField } from "./Form";
import { PickMany, PickOne, Suggest } from "./Pick";

export function ZoneField(props: Omit<FieldProps, "label">) {
  const zones = useGet("/zones").data?.items;
  return (
    <PickOne
      label="Time zone"
      {...props}
      items={zones?.map((value) => ({ value, label: value.replaceAll("_", " ") }))}
    />
  );
}

export function ExchangeField(props: Omit<FieldProps, "label">) {
  const exchanges = useGet("/exchanges").data?.items;
  return (
    <PickOne
      label="Exchange"
      {...props}
      items={exchanges?.map(({ code, name, aliases }) => ({
        value: code,
        label: `${name} (${code})`,
        keywords: aliases.join(" "),
      }))}
    />
  );
}

export function calendarTitle({ kind, name, title }: Item<"/calendars">) {
  if (kind === "custom") return name;
  if (kind === "general") return name === "weekends" ? "Weekends" : "Blackout windows";
  return `${title} ${kind === "exchange" || kind === "settlement" ? "holidays" : "public holidays"}`;
}

const RANKS = { custom: 0, general: 1, settlement: 2, country: 3, exchange: 4, subdivision: 5 };

/** Sorts calendars: the company's own first, and each country before its regions. */
export const byRelevance = (calendars?: Item<"/calendars">[]) =>
  calendars?.toSorted((a, b) => RANKS[a.kind] - RANKS[b.kind] || a.title.localeCompare(b.title));

export function CalendarsField(props: FieldProps) {
  const listed = useGet("/calendars").data?.items;
  const items = useMemo(
    () =>
      byRelevance(listed)?.map((calendar) => ({
        value: calendar.name,
        label: calendarTitle(calendar),
        keywords: [calendar.name, calendar.exchange, ...calendar.keywords].join(" "),
      })),
    [listed],
  );
  return (
    <PickMany
      placeholder="Search for a country, an exchange or a payment system"
      {...props}
      items={items}
    />
  );
}

/** A field with a button under it, so that what it lacks can be added without leaving the form. */
function WithAdder({ adder, children }: { adder: ReactNode; children: ReactNode }) {
  return (
    <Stack gap={6}>
      {children}
      <div>{useCan("admin") ? adder : <Quiet>Only an admin can add a new one.</Quiet>}</div>
    </Stack>
  );
}

export function TargetsField(props: FieldProps & { fallback?: string[] }) {
  const targets = useGet("/targets").data?.items;
  const { value = props.fallback ?? [], set } = useField<string[]>(props.path);
  return (
    <Scope value={null}>
      <WithAdder adder={<EditTarget onAdded={(name) => set([...new Set([...value, name])])} />}>
        <PickMany
          placeholder="Choose targets"
          {...props}
          items={targets?.map(({ name, kind }) => ({ value: name, label: `${name} (${kind})` }))}
        />
      </WithAdder>
    </Scope>
  );
}

export function ModelField(props: Omit<FieldProps, "label">) {
  return (
    <Suggest
      label="Model"
      {...props}
      suggestions={useGet("/models").data?.items.map(({ name }) => name)}
    />
  );
}

export function SecretField(props: FieldProps) {
  const secrets = useGet("/secrets", undefined, { enabled: useCan("editor") });
  const names = secrets.data?.items.map(({ name }) => name);
  const { value = "", set } = useField<string>(props.path);
  return (
    <WithAdder adder={<EditSecret name={names?.includes(value) ? "" : value} onAdded={set} />}>
      <Suggest {...props} suggestions={names} />
    </WithAdder>
  );
}

export function WorkflowField(props: FieldProps) {
  const [search] = useDebouncedValue(useField<string>(props.path).value, 150);
  const found = useGet("/workflows", { query: { search, limit: 30 } }, { smooth: true });
  return <Suggest {...props} suggestions={found.data?.items.map(({ name }) => name)} />;
}

export function WorkflowsField(props: FieldProps) {
  const [search] = useDebouncedValue(useField(props.path).unread?.trim(), 150);
  const found = useGet("/workflows", { query: { search, limit: 30 } }, { smooth: true });
  const items = found.data?.items.map(({ name }) => ({ value: name, label: name }));
  return <PickMany placeholder="Search workflows" {...props} items={items} />;
}
