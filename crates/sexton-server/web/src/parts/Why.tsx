import { Drawer, Group, Stack, Text } from "@mantine/core";
import { IconChevronLeft, IconChevronRight } from "@tabler/icons-react";
import { useGet } from "@/api/hooks";
import type { Got } from "@/api/types";
import { runLink, triggerLink } from "@/lib/links";
import { addDays, isoDate, viewerZone } from "@/lib/time";
import { setFilters, useFilters } from "@/lib/useFilters";
import { Control } from "@/ui/buttons";
import { DayInput } from "@/ui/filters";
import { Panel } from "@/ui/layout";
import { Loaded } from "@/ui/states";
import { Status } from "@/ui/Status";
import { Message, Quiet, TextLink } from "@/ui/text";
import { Time } from "@/ui/Time";
import { Findings, gateFindings } from "./Findings";

interface Question {
  workflow: string;
  id: string;
  /** A date or an instant. */
  at: string;
}

/** The question is kept in the URL, so that its answer can be shared. */
export const askWhy = ({ workflow, id, at }: Question) =>
  setFilters({ why: `${workflow}/${id}`, at });

export function WhyDrawer() {
  const [{ why, at }, set] = useFilters();
  const [workflow, id] = why?.split("/") ?? [];
  return (
    <Drawer
      opened={Boolean(workflow && id && at)}
      onClose={() => set({ why: null, at: null })}
      position="right"
      size={480}
      title="Why did this run, or not?"
      overlayProps={{ backgroundOpacity: 0.15 }}
    >
      {workflow && id && at && (
        <Inquiry workflow={workflow} id={id} at={at} onMove={(at) => set({ at })} />
      )}
    </Drawer>
  );
}

function Inquiry({ workflow, id, at, onMove }: Question & { onMove: (day: string) => void }) {
  const query = useGet("/workflows/{name}/why", {
    path: { name: workflow },
    query: { at, trigger: id, zone: viewerZone },
  });
  const day = isoDate(at);
  return (
    <Stack>
      <Group justify="space-between" gap="xs">
        <TextLink to={triggerLink({ workflow, id })}>
          {workflow} · {id}
        </TextLink>
        <Group gap={4}>
          <Control
            role="viewer"
            look="icon"
            label="Day before"
            icon={IconChevronLeft}
            onClick={() => onMove(addDays(day, -1))}
          />
          <DayInput label="Day" day={day} onChange={onMove} />
          <Control
            role="viewer"
            look="icon"
            label="Day after"
            icon={IconChevronRight}
            onClick={() => onMove(addDays(day, 1))}
          />
        </Group>
      </Group>
      <Loaded query={query}>{(why) => <Answer why={why} />}</Loaded>
    </Stack>
  );
}

/** More runs than this are listed without the gates that they simply passed. */
const FEW = 2;

function Answer({ why }: { why: Got<"/workflows/{name}/why"> }) {
  return (
    <>
      <Text size="lg" fw={560} role="status">
        <Message>{why.summary}</Message>
      </Text>
      {why.schedules.map(({ trigger, description, findings, next }) => (
        <Panel key={trigger} title="What the schedule says" about={description}>
          <Findings findings={findings} />
          {why.window && (
            <Findings
              findings={[
                {
                  rule: "window",
                  effect: why.window.open ? "allows" : "waited",
                  message: why.window.message,
                },
              ]}
            />
          )}
          {next && (
            <Quiet>
              Its next slot after that: <Time at={next} />
            </Quiet>
          )}
        </Panel>
      ))}
      {why.runs.length > 0 && (
        <Panel title="What happened">
          {why.runs.map((run) => (
            <Stack key={run.id} gap={6}>
              <Group gap="xs">
                <TextLink to={runLink(run.id)}>Run {run.id}</TextLink>
                <Quiet>
                  <Time at={run.scheduled_for} />
                </Quiet>
                <Status status={run.status} />
              </Group>
              {run.message && !run.gates.some(({ message }) => message === run.message) && (
                <Text>
                  <Message>{run.message}</Message>
                </Text>
              )}
              <Findings
                findings={gateFindings(
                  run.gates.filter(({ verdict }) => why.runs.length <= FEW || verdict !== "passed"),
                )}
              />
            </Stack>
          ))}
          {why.more_runs && <Quiet>There are more. Choose one slot to see its run.</Quiet>}
        </Panel>
      )}
    </>
  );
}
