import { Group, NativeSelect, TextInput } from "@mantine/core";
import { useDebouncedCallback } from "@mantine/hooks";
import { IconChevronLeft, IconChevronRight, IconSearch, IconX } from "@tabler/icons-react";
import { useState } from "react";
import { useGet } from "@/api/hooks";
import { words } from "@/lib/format";
import { setFilters, useFilters } from "@/lib/useFilters";
import { Control } from "./buttons";

/** A filter's text as it is being typed. It follows the URL when a link or a button changes that. */
function useTyped(name: string) {
  const [{ [name]: value = "" }] = useFilters();
  const [typed, setTyped] = useState(value);
  const [seen, setSeen] = useState(value);
  if (value !== seen) {
    setSeen(value);
    if (value !== typed.trim()) setTyped(value);
  }
  return [typed, setTyped] as const;
}

export function SearchFilter({ name = "search", label = "Search workflows", waitMs = 200 }) {
  const [typed, setTyped] = useTyped(name);
  const search = useDebouncedCallback(
    (text: string) => setFilters({ [name]: text.trim() }),
    waitMs,
  );
  return (
    <TextInput
      type="search"
      aria-label={label}
      placeholder={label}
      leftSection={<IconSearch size={16} aria-hidden />}
      value={typed}
      onChange={({ target }) => {
        setTyped(target.value);
        search(target.value);
      }}
      w={220}
    />
  );
}

export function ChoiceFilter({
  name,
  all,
  choices,
  label = words,
}: {
  name: string;
  all: string;
  choices: string[];
  label?: (choice: string) => string;
}) {
  const [filters, set] = useFilters();
  const value = filters[name] ?? "";
  const known = [...new Set([...choices, value])].filter(Boolean);
  const data = [
    { value: "", label: all },
    ...known.map((value) => ({ value, label: label(value) })),
  ];
  return (
    <NativeSelect
      aria-label={words(name)}
      data={data}
      value={value}
      maw={200}
      onChange={(event) => set({ [name]: event.target.value })}
    />
  );
}

export function ProjectFilter() {
  const projects = useGet("/projects").data?.items.map(({ name }) => name) ?? [];
  return <ChoiceFilter name="project" all="All projects" choices={projects} label={String} />;
}

export function DateFilter({ name, label }: { name: string; label: string }) {
  const [typed, setTyped] = useTyped(name);
  return (
    <TextInput
      type="date"
      aria-label={label}
      leftSection={label}
      leftSectionWidth={label.length * 7 + 18}
      value={typed}
      onChange={({ target }) => {
        setTyped(target.value);
        setFilters({ [name]: target.value });
      }}
    />
  );
}

/** Shows a filter that came from a link. It can be removed, but not edited. */
export function FixedFilter({ name }: { name: string }) {
  const [filters, set] = useFilters();
  if (!filters[name]) return null;
  return (
    <Control
      role="viewer"
      icon={IconX}
      label={`${words(name)}: ${filters[name]}`}
      onClick={() => set({ [name]: null })}
    />
  );
}

export function StateFilter() {
  return (
    <ChoiceFilter
      name="state"
      all="All states"
      choices={["active", "paused", "disabled", "needs_attention", "ended"]}
    />
  );
}

export function DayInput({
  label,
  day,
  onChange,
}: {
  label: string;
  day: string;
  onChange: (day: string) => void;
}) {
  // While a year is being typed it reads 0002, then 0020. Such dates are not sent to the server.
  const [unfinished, setUnfinished] = useState<string>();
  const change = (value: string) => {
    setUnfinished(value < "1970" ? value : undefined);
    if (value >= "1970") onChange(value);
  };
  return (
    <TextInput
      type="date"
      size="xs"
      aria-label={label}
      max="9999-12-31"
      value={unfinished ?? day}
      onChange={(event) => change(event.target.value)}
      onBlur={() => setUnfinished(undefined)}
    />
  );
}

/** Moves a page through the days. `null` stands for the present. */
export function DayStepper({
  day,
  earlier,
  later,
  present = "Today",
  onChange,
}: {
  day: string;
  earlier: string;
  later: string;
  present?: string;
  onChange: (day: string | null) => void;
}) {
  return (
    <>
      <Group gap={4}>
        <Control
          role="viewer"
          look="icon"
          icon={IconChevronLeft}
          label="Earlier"
          onClick={() => onChange(earlier)}
        />
        <Control role="viewer" look="small" label={present} onClick={() => onChange(null)} />
        <Control
          role="viewer"
          look="icon"
          icon={IconChevronRight}
          label="Later"
          onClick={() => onChange(later)}
        />
      </Group>
      <DayInput label="Go to a day" day={day} onChange={onChange} />
    </>
  );
}
