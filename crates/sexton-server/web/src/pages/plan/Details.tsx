import { Anchor, Group, Stack, Text } from "@mantine/core";
import { IconFocus2 } from "@tabler/icons-react";
import { Fragment } from "react";
import { runLink, workflowLink } from "@/lib/links";
import { setFilters } from "@/lib/useFilters";
import { RepairButton } from "@/parts/Repair";
import { Control } from "@/ui/buttons";
import { Facts, Panel } from "@/ui/layout";
import { Status } from "@/ui/Status";
import { deadlineStatus } from "@/ui/statuses";
import { Message, Quiet, TextLink } from "@/ui/text";
import { Time } from "@/ui/Time";
import { isBroken, reach, type Deadline, type Lane, type Plan, type PlannedRun } from "./lanes";
import { WhatIf } from "./WhatIf";
import { about, describeMargin, describeRun } from "./words";

/** Workflows' names, each of which opens its own details. */
function Names({ names, between = ", " }: { names: string[]; between?: string }) {
  return names.map((name, index) => (
    <Fragment key={name}>
      {index > 0 && between}
      <Anchor component="button" underline="always" onClick={() => setFilters({ open: name })}>
        {name}
      </Anchor>
    </Fragment>
  ));
}

const listed = (lanes: Lane[]) =>
  lanes.length > 0 && <Names names={lanes.map(({ workflow }) => workflow)} />;

export function Details({ lane, plan }: { lane: Lane; plan: Plan }) {
  const { workflow, runs, deadlines, upstream, downstream } = lane;
  const later = reach(lane, ({ downstream }) => downstream).slice(1);
  return (
    <Stack>
      <Group gap="xs">
        {isBroken(lane.run) && <RepairButton run={lane.run.run} look="small" />}
        <WhatIf plan={plan} workflow={workflow} look="small" />
        <Control
          role="viewer"
          look="small"
          icon={IconFocus2}
          label="Show only what it needs"
          onClick={() => setFilters({ search: null, workflow, open: null })}
        />
      </Group>
      <Facts
        facts={{
          Workflow: <TextLink to={workflowLink(workflow)}>{workflow}</TextLink>,
          "Waits for": listed(upstream),
          "Leads to": listed(downstream),
          "Later deadlines": listed(later.filter(({ deadline }) => deadline)),
        }}
      />
      {deadlines.map((deadline, index) => (
        <DeadlineFacts key={index} deadline={deadline} />
      ))}
      {runs.map((run, index) => (
        <RunFacts key={index} run={run} date={plan.date} />
      ))}
      {plan.shortened.includes(workflow) && (
        <Quiet>It has more runs for this date. These are the nearest to now.</Quiet>
      )}
    </Stack>
  );
}

function DeadlineFacts({ deadline }: { deadline: Deadline }) {
  const { state, message, due, expected_end, act_by, warned_at, critical_path } = deadline;
  return (
    <Panel title="Deadline" actions={<Status status={deadlineStatus(state)} />}>
      {message && (
        <Text>
          <Message title>{message}</Message>
        </Text>
      )}
      <Facts
        facts={{
          Due: <Time at={due} />,
          End: (
            <>
              <Time at={expected_end} /> <Quiet>{describeMargin(deadline)}</Quiet>
            </>
          ),
          "Act by": act_by && <Time at={act_by} />,
          Warned: warned_at && <Time at={warned_at} />,
          "Critical path": critical_path[1] && <Names names={critical_path} between=" → " />,
        }}
      />
    </Panel>
  );
}

function RunFacts({ run, date }: { run: PlannedRun; date: string }) {
  const { status, message, starts_at, ends_at, usual_seconds, unknown_steps } = run;
  return (
    <Panel
      title={run.run ? `Run ${run.run}` : "Expected run"}
      about={describeRun(run, date)}
      actions={
        <>
          {status && <Status status={status} />}
          {run.run && <TextLink to={runLink(run.run)}>Open run {run.run}</TextLink>}
        </>
      }
    >
      {message && (
        <Text lineClamp={6}>
          <Message>{message}</Message>
        </Text>
      )}
      <Facts
        facts={{
          Trigger: run.trigger,
          Start: starts_at && <Time at={starts_at} />,
          End: ends_at && <Time at={ends_at} />,
          Takes: starts_at && ends_at && about(Date.parse(ends_at) - Date.parse(starts_at)),
          Usually: usual_seconds && about(usual_seconds * 1000),
        }}
      />
      {unknown_steps.length > 0 && (
        <Quiet>Steps with no history count as instant: {unknown_steps.join(", ")}.</Quiet>
      )}
    </Panel>
  );
}
