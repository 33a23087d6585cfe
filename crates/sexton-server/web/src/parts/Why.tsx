import { Drawer, Group, Stack, Text } from "@mantine/core";
import { IconChevronLeft, IconChevronRight } from "@tabler/icons-react";
import type { ReactNode } from "react";
import { useGet, useList } from "@/api/hooks";
import type { Got, Run, Schemas } from "@/api/types";
import { runLink, triggerLink, workflowLink } from "@/lib/links";
import { addDays, city, dateIn, show, showMoment, startOfDay, viewerZone } from "@/lib/time";
import { setFilters, useFilters } from "@/lib/useFilters";
import { Control } from "@/ui/buttons";
import { DayInput } from "@/ui/filters";
import { Panel } from "@/ui/layout";
import { Loaded, ShowMore } from "@/ui/states";
import { Status } from "@/ui/Status";
import { FAILURES } from "@/ui/statuses";
import { Message, Quiet, TextLink } from "@/ui/text";
import { Time } from "@/ui/Time";
import { Findings, gateFindings } from "./Findings";
import { describeCause } from "./RunTable";

interface Question {
  workflow: string;
  id: string;
  /** A date or an instant. */
  at: string;
  /** With an instant, asks for the runs from `at` until this that have one of `statuses`. */
  until?: string;
  statuses?: string;
}

/** The question is kept in the URL, so that its answer can be shared. */
export const askWhy = ({ workflow, id, at, until, statuses }: Question) =>
  setFilters({ why: `${workflow}/${id}`, at, until, statuses });

export function WhyDrawer() {
  const [{ why, at, until, statuses }, set] = useFilters();
  const [workflow, id] = why?.split("/") ?? [];
  return (
    <Drawer
      opened={Boolean(workflow && id && at)}
      onClose={() => set({ why: null, at: null, until: null, statuses: null })}
      position="right"
      size={480}
      title="Why did this run, or not?"
      overlayProps={{ backgroundOpacity: 0.15 }}
    >
      {workflow && id && at && <Inquiry {...{ workflow, id, at, until, statuses }} />}
    </Drawer>
  );
}

function Inquiry(question: Question) {
  const { workflow, id, at, until } = question;
  const zone = useGet("/workflows/{name}/triggers/{id}", { path: { name: workflow, id } }).data
    ?.timezone;
  const query = useGet(
    "/workflows/{name}/why",
    { path: { name: workflow }, query: { at, trigger: id, zone: viewerZone } },
    { enabled: !until },
  );
  // A date is the schedule's own day, here as in the API.
  const day = at.length === 10 ? at : dateIn(at, zone);
  const onMove = (at: string) => askWhy({ workflow, id, at });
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
      {zone && zone !== viewerZone && <Quiet>Days are the schedule’s own, in {city(zone)}.</Quiet>}
      {until ? (
        <RunsBetween {...question} title={`${showMoment(at)} to ${show(until, "clock")}`} />
      ) : (
        <Loaded query={query}>
          {(why) => (
            <Answer why={why}>
              {why.more_runs && zone && (
                <RunsBetween
                  {...{ workflow, id, statuses: FAILURES }}
                  title="That day’s failures"
                  at={startOfDay(day, zone)}
                  until={startOfDay(addDays(day, 1), zone)}
                />
              )}
            </Answer>
          )}
        </Loaded>
      )}
    </Stack>
  );
}

/** Lists runs that are too many, or too close together, to be picked on the timeline. */
function RunsBetween({ workflow, id, at, until, statuses, title }: Question & { title: string }) {
  const runs = useList("/runs", {
    query: { workflow, trigger: id, from: at, until, status: statuses, limit: 20 },
  });
  return (
    <Panel title={title}>
      <Loaded query={runs}>
        {(runs) =>
          runs.length ? runs.map((run) => <RunLine key={run.id} run={run} />) : <Quiet>None.</Quiet>
        }
      </Loaded>
      <ShowMore query={runs} />
    </Panel>
  );
}

function RunLine({ run, gates = [] }: { run: Run; gates?: Schemas["GateNote"][] }) {
  return (
    <Stack gap={6}>
      <Group gap="xs">
        <TextLink to={runLink(run.id)}>Run {run.id}</TextLink>
        <Quiet>
          <Time at={run.scheduled_for} />
        </Quiet>
        <Status status={run.status} />
        {run.cause !== "schedule" && <Quiet>{describeCause(run)}</Quiet>}
      </Group>
      {run.message && !gates.some(({ message }) => message === run.message) && (
        <Text lineClamp={6}>
          <Message>{run.message}</Message>
        </Text>
      )}
      {gates.length > 0 && <Findings findings={gateFindings(gates)} />}
    </Stack>
  );
}

function Join({ join: { succeeded, waits_for } }: { join: Schemas["JoinWhy"] }) {
  return (
    <Panel title="What the join needs">
      {Object.entries(succeeded).map(([workflow, run]) => (
        <Group key={workflow} gap="xs">
          <Status status="succeeded" />
          <TextLink to={runLink(run)}>
            {workflow} #{run}
          </TextLink>
        </Group>
      ))}
      {waits_for.map((workflow) => (
        <Group key={workflow} gap="xs">
          <Status status="waiting" />
          <TextLink to={workflowLink(workflow, "runs")}>{workflow}</TextLink>
        </Group>
      ))}
    </Panel>
  );
}

/** More runs than this are listed without the gates that they simply passed. */
const FEW = 2;

function Answer({ why, children }: { why: Got<"/workflows/{name}/why">; children: ReactNode }) {
  return (
    <>
      <Text size="lg" fw={560} role="status">
        <Message>{why.summary}</Message>
      </Text>
      {children}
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
      {why.joins.map((join) => (
        <Join key={join.trigger} join={join} />
      ))}
      {why.runs.length > 0 && (
        <Panel title="What happened">
          {why.runs.map((run) => (
            <RunLine
              key={run.id}
              run={run}
              gates={run.gates.filter(
                ({ verdict }) => why.runs.length <= FEW || verdict !== "passed",
              )}
            />
          ))}
          {why.more_runs && <Quiet>There are more. Choose one slot to see its run.</Quiet>}
        </Panel>
      )}
    </>
  );
}
