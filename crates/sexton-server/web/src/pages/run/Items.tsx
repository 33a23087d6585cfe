import { Anchor, Group, Progress, Stack, Text, TextInput } from "@mantine/core";
import { IconChevronLeft, IconChevronRight } from "@tabler/icons-react";
import { useState, type ReactNode } from "react";
import { useGet } from "@/api/hooks";
import type { RunDetail, RunItem, Schemas } from "@/api/types";
import { readNumber } from "@/form/numbers";
import { asText, count, number, shorten } from "@/lib/format";
import { runLink } from "@/lib/links";
import { useFilters } from "@/lib/useFilters";
import { Control } from "@/ui/buttons";
import { DataTable } from "@/ui/DataTable";
import { ChoiceFilter } from "@/ui/filters";
import { Panel } from "@/ui/layout";
import { Empty, Loaded } from "@/ui/states";
import { Legend, Mark } from "@/ui/Status";
import { TextLink } from "@/ui/text";
import { Duration } from "@/ui/Time";
import { ItemStatus, openItem } from "./Item";

const PAGE = 10;
const GROUPS = ["failed", "active", "done"] as const;
const TONES = { done: "good", failed: "bad", active: "live", pending: "idle" } as const;

interface Props {
  run: RunDetail;
  step: string;
  counts: Schemas["ItemCounts"];
}

/** The items of a step with `for_each`. Only one page is ever loaded, however long the list is. */
export function Items({ run, step, counts }: Props) {
  const filter = `items_of_${step}`;
  const [filters] = useFilters();
  const only = GROUPS.find((group) => group === filters[filter]);
  const [typed, setTyped] = useState("");
  const { value: from, problem } = readNumber(typed);
  const isPast = !(Number(from ?? 0) >= 0 && Number(from ?? 0) < counts.total);
  const error = problem ?? (typed && isPast && `From 0 to ${number(counts.total - 1)}.`);
  const query = { only, from: error ? undefined : (from as number | undefined) };
  const controls = counts.total > 0 && (
    <>
      {counts.total > PAGE && (
        <TextInput
          w={150}
          inputMode="numeric"
          aria-label="Begin at item"
          placeholder="Begin at item"
          value={typed}
          error={error}
          onChange={(event) => setTyped(event.target.value)}
        />
      )}
      <ChoiceFilter name={filter} all="All items" choices={[...GROUPS]} />
    </>
  );
  return (
    <Panel
      title={`Items of ${step}`}
      about={only === "failed" && "With those that wait for another try."}
      actions={controls}
      flush
    >
      {counts.total ? (
        <>
          <Counts counts={counts} />
          <Pages key={JSON.stringify(query)} run={run.id} step={step} query={query} />
        </>
      ) : (
        <Empty title="The list is empty" />
      )}
    </Panel>
  );
}

function Counts({ counts }: Pick<Props, "counts">) {
  const parts = Object.entries(TONES).map(([group, tone]) => ({
    group,
    tone,
    size: counts[group as keyof typeof TONES],
  }));
  return (
    <Stack gap={6} px="md" pb="xs">
      <Progress.Root aria-hidden>
        {parts.map(({ group, tone, size }) => (
          <Progress.Section
            key={group}
            withAria={false}
            value={(100 * size) / counts.total}
            // One failure among thousands still shows.
            miw={size ? 4 : 0}
            color={group === "pending" ? "transparent" : `var(--${tone})`}
          />
        ))}
      </Progress.Root>
      <Legend
        entries={[
          [count(counts.total, "item"), null],
          ...parts.map(({ group, tone, size }): [string, ReactNode] => [
            `${number(size)} ${group}`,
            <Mark tone={tone} />,
          ]),
        ]}
      />
    </Stack>
  );
}

interface PagesProps {
  run: number;
  step: string;
  query: { only?: (typeof GROUPS)[number]; from?: number };
}

function Pages({ run, step, query }: PagesProps) {
  /** The cursors of the pages that led here. */
  const [trail, setTrail] = useState<string[]>([]);
  const page = useGet(
    "/runs/{id}/steps/{step}/items",
    { path: { id: run, step }, query: { ...query, limit: PAGE, cursor: trail.at(-1) } },
    { smooth: true },
  );
  const next = page.data?.next;
  const turn = { role: "viewer", look: "small" } as const;
  return (
    <>
      <Loaded query={page}>
        {({ items }) =>
          items.length ? (
            <ItemTable step={step} items={items} />
          ) : (
            <Empty title={query.only ? `No ${query.only} items here` : "No item here has begun"} />
          )
        }
      </Loaded>
      {(trail.length > 0 || next) && (
        <Group justify="end" gap="xs" px="md" py="xs">
          <Control
            {...turn}
            label="Previous"
            icon={IconChevronLeft}
            disabled={trail.length === 0}
            onClick={() => setTrail(trail.slice(0, -1))}
          />
          <Control
            {...turn}
            label="Next"
            icon={IconChevronRight}
            disabled={!next}
            onClick={() => next && !page.isPlaceholderData && setTrail([...trail, next])}
          />
        </Group>
      )}
    </>
  );
}

function ItemTable({ step, items }: { step: string; items: RunItem[] }) {
  const child = ({ tries }: RunItem) => tries.at(-1)?.child;
  return (
    <DataTable
      rows={items}
      rowKey={({ index }) => index}
      columns={[
        {
          title: "Item",
          kind: "main",
          cell: ({ index, item }) => (
            <Anchor component="button" c="inherit" ta="left" onClick={() => openItem(step, index)}>
              <Text span c="dimmed">
                {index}
              </Text>{" "}
              <Text span fw={560} style={{ overflowWrap: "anywhere" }}>
                <bdi>{shorten(asText(item), 80)}</bdi>
              </Text>
            </Anchor>
          ),
        },
        { title: "Status", cell: (item) => <ItemStatus item={item} /> },
        items.some(child) && {
          title: "Child",
          cell: (item) =>
            child(item) && <TextLink to={runLink(child(item)!)}>#{child(item)}</TextLink>,
        },
        { title: "Tries", kind: "number", cell: ({ executions }) => executions || null },
        {
          title: "Duration",
          kind: "number",
          cell: ({ tries }) => (
            <Duration from={tries.at(-1)?.started_at} until={tries.at(-1)?.ended_at} />
          ),
        },
      ]}
    />
  );
}
