/** One item of a step with `for_each`. The URL names it, as in `?item=load/5`. */

import { Box, Group, Stack, Text } from "@mantine/core";
import { useGet } from "@/api/hooks";
import type { RunDetail, RunItem } from "@/api/types";
import { runLink } from "@/lib/links";
import { setFilters, useFilters } from "@/lib/useFilters";
import { Dialog } from "@/ui/Dialog";
import { Empty, Loaded } from "@/ui/states";
import { Status } from "@/ui/Status";
import { Quiet, TextLink } from "@/ui/text";
import { Duration, Relative, Time } from "@/ui/Time";
import { Logs } from "./Logs";
import { LongValue, Named, Output } from "./Values";
import { Awaited, Period } from "./Waits";

export const openItem = (step: string, index: number) => setFilters({ item: `${step}/${index}` });

export function ItemStatus({ item }: { item: RunItem }) {
  const { status, message, wait, retries_at } = item;
  return (
    <Box maw="26rem" style={{ overflowWrap: "anywhere" }}>
      <Status status={status === "pending" && retries_at ? "retrying" : status} />{" "}
      {retries_at && (
        <Quiet>
          Next try <Relative at={retries_at} />
        </Quiet>
      )}
      {wait && (
        <>
          <Quiet>
            for <Awaited wait={wait} />
          </Quiet>
          <Period wait={wait} />
        </>
      )}
      {message && status !== "succeeded" && (
        <Text size="xs" c="dimmed" lineClamp={2} mt={2}>
          {message}
        </Text>
      )}
    </Box>
  );
}

export function ItemDialog({ run }: { run: RunDetail }) {
  const [{ item = "" }, set] = useFilters();
  const [, step, index] = /^(.+)\/(\d+)$/.exec(item) ?? [];
  if (!step) return null;
  return (
    <Dialog title={`Item ${index} of ${step}`} size={760} onClose={() => set({ item: null })}>
      <Details key={item} run={run} step={step} index={Number(index)} />
    </Dialog>
  );
}

interface Props {
  run: RunDetail;
  step: string;
  index: number;
}

function Details({ run, step, index }: Props) {
  const page = useGet("/runs/{id}/steps/{step}/items", {
    path: { id: run.id, step },
    query: { from: index, limit: 1 },
  });
  return (
    <Loaded query={page}>
      {({ items: [item] }) =>
        item?.index === index ? (
          <Stack gap="sm">
            <ItemStatus item={item} />
            <Named name="Value">
              <LongValue value={item.item} />
            </Named>
            {item.tries.length > 0 && <Tries item={item} />}
            {item.status === "succeeded" && <ItemOutput run={run} step={step} index={index} />}
            <Logs run={run} step={step} item={index} />
          </Stack>
        ) : (
          <Empty title="This item has not begun" />
        )
      }
    </Loaded>
  );
}

function Tries({ item: { tries, executions } }: { item: RunItem }) {
  const about = executions > tries.length && <Quiet>The latest of {executions}</Quiet>;
  return (
    <Named name="Tries" about={about}>
      {tries.map(({ status, started_at, ended_at, message, child }, place) => (
        <div key={place}>
          <Group gap="xs">
            <Status status={status} />
            <Time at={started_at} />
            <Quiet>
              <Duration from={started_at} until={ended_at} />
            </Quiet>
            {child && <TextLink to={runLink(child)}>Run #{child}</TextLink>}
          </Group>
          <Text size="xs" c="dimmed" style={{ whiteSpace: "pre-wrap", overflowWrap: "anywhere" }}>
            {message}
          </Text>
        </div>
      ))}
    </Named>
  );
}

function ItemOutput({ run, step, index }: Props) {
  const output = useGet("/runs/{id}/steps/{step}/items/{index}/output", {
    path: { id: run.id, step, index },
  });
  return (
    <Named name="Output">
      <Loaded query={output}>{(output) => <Output {...output} />}</Loaded>
    </Named>
  );
}
