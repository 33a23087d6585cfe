/** Fields whose choices come from the server. */

import { Autocomplete, MultiSelect, Select, type ComboboxItem } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { useMemo } from "react";
import { useGet } from "@/api/hooks";
import type { Item } from "@/api/types";
import type { FieldProps } from "./fields";
import { useField } from "./Form";

const SEARCH = {
  searchable: true,
  limit: 60,
  selectFirstOptionOnChange: true,
  nothingFoundMessage: "Nothing found",
  withAsterisk: false,
};

/** The chosen value stays among the options, even if the server does not list it. */
function including(chosen: string[], items: ComboboxItem[] = []) {
  const unlisted = chosen.filter((value) => !items.some((item) => item.value === value));
  return [...unlisted.map((value) => ({ value, label: value })), ...items];
}

const plain = (value: string) => ({ value, label: value });

function PickOne({
  path,
  items,
  fallback,
  optional,
  ...props
}: FieldProps & { items?: ComboboxItem[]; fallback?: string; optional?: boolean }) {
  const { value = fallback, set, error } = useField<string>(path);
  return (
    <Select
      {...SEARCH}
      {...props}
      allowDeselect={Boolean(optional)}
      data={including(value ? [value] : [], items)}
      value={value ?? null}
      error={error}
      onFocus={(event) => event.target.select()}
      onChange={(value) => set(value ?? undefined)}
    />
  );
}

function PickMany({
  path,
  items,
  fallback = [],
  ...props
}: FieldProps & { items?: ComboboxItem[]; fallback?: string[] }) {
  const { value = fallback, set, error } = useField<string[]>(path);
  return (
    <MultiSelect
      {...SEARCH}
      {...props}
      hidePickedOptions
      data={including(value, items)}
      value={value}
      error={error}
      onChange={(chosen) => set(chosen.length || fallback.length ? chosen : undefined)}
    />
  );
}

function Suggest({ path, suggestions, ...props }: FieldProps & { suggestions?: string[] }) {
  const { value = "", set, error } = useField<string>(path);
  return (
    <Autocomplete
      withAsterisk={false}
      {...props}
      limit={60}
      data={[...new Set(suggestions)]}
      value={value}
      error={error}
      onChange={(text) => set(text || undefined)}
    />
  );
}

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
      items={exchanges?.map(({ code, name }) => ({ value: code, label: `${name} (${code})` }))}
    />
  );
}

export function calendarTitle({ kind, name, title }: Item<"/calendars">) {
  if (kind === "custom") return name;
  if (kind === "general") return name === "weekends" ? "Weekends" : "Blackout windows";
  return `${title} ${kind === "exchange" ? "holidays" : "public holidays"}`;
}

const RANKS = { custom: 0, general: 1, country: 2, exchange: 3, subdivision: 4 };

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
      })),
    [listed],
  );
  return <PickMany placeholder="Search for a country or an exchange" {...props} items={items} />;
}

export function TargetsField(props: FieldProps & { fallback?: string[] }) {
  const targets = useGet("/targets").data?.items;
  return (
    <PickMany
      placeholder="Choose targets"
      {...props}
      items={targets?.map(({ name, kind }) => ({ value: name, label: `${name} (${kind})` }))}
    />
  );
}

export function ProjectField(props: Omit<FieldProps, "label">) {
  return (
    <PickOne
      label="Project"
      optional
      {...props}
      items={useGet("/projects").data?.items.map(({ name }) => plain(name))}
    />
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
  return (
    <Suggest {...props} suggestions={useGet("/secrets").data?.items.map(({ name }) => name)} />
  );
}

export function WorkflowField(props: FieldProps) {
  const [search] = useDebouncedValue(useField<string>(props.path).value, 150);
  const found = useGet("/workflows", { query: { search, limit: 30 } }, { smooth: true });
  return <Suggest {...props} suggestions={found.data?.items.map(({ name }) => name)} />;
}
