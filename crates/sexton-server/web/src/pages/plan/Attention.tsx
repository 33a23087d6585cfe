import { Box, Text } from "@mantine/core";
import { Fragment, useState } from "react";
import { count, number } from "@/lib/format";
import { runLink, workflowLink } from "@/lib/links";
import { RepairButton } from "@/parts/Repair";
import { Control } from "@/ui/buttons";
import { DataTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { ShowMore } from "@/ui/states";
import { Status } from "@/ui/Status";
import { deadlineStatus } from "@/ui/statuses";
import { Message, Quiet, Titled } from "@/ui/text";
import { Relative, Time } from "@/ui/Time";
import { isBroken, needsAttention, urgency, type Deadline, type Lane, type Plan } from "./lanes";
import { clockOn, describeRun } from "./words";

const CAUSES_AT_ONCE = 4;
const MAX_NAMED = 3;

interface Props {
  plan: Plan;
  lanes: Map<string, Lane>;
  onOpen: (workflow: string) => void;
}

/** What holds deadlines up. One cause often endangers many, so each is listed once. */
export function Attention({ plan, lanes, onOpen }: Props) {
  const [most, setMost] = useState(CAUSES_AT_ONCE);
  const late = plan.deadlines
    .filter((deadline) => needsAttention(deadline, plan.now))
    .sort((a, b) => urgency(a, plan.now) - urgency(b, plan.now));
  // Where the usual work does not fit, the trouble begins at the first late deadline on the way.
  const endangered = new Set(late.map(({ workflow }) => workflow));
  const causeOf = ({ cause, critical_path, workflow }: Deadline) =>
    cause ?? critical_path.find((name) => endangered.has(name)) ?? workflow;
  const causes = [...new Set(late.map(causeOf))];
  if (causes.length === 0) return null;
  const rows = causes.slice(0, most).map((name) => {
    const deadlines = late.filter((deadline) => causeOf(deadline) === name);
    const actBy = deadlines.flatMap(({ act_by }) => act_by ?? []).sort()[0];
    return { name, deadlines, actBy, run: lanes.get(name)?.run };
  });
  return (
    <Panel
      title="Needs attention"
      about={`${count(late.length, "deadline")}, with ${count(causes.length, "cause")}.`}
      flush
    >
      <DataTable
        rows={rows}
        rowKey={({ name }) => name}
        columns={[
          {
            title: "Cause",
            kind: "main",
            cell: ({ name, run }) => (
              <Box miw="9rem">
                <Titled
                  title={run?.run ? `${name} #${run.run}` : name}
                  to={run?.run ? runLink(run.run) : workflowLink(name)}
                >
                  {describeRun(run, plan.date)}
                </Titled>
              </Box>
            ),
          },
          {
            title: "Why",
            kind: "main",
            cell: ({ deadlines: [first] }) => (
              <Text maw="34rem" lineClamp={5}>
                <Message title>{first?.message ?? ""}</Message>
              </Text>
            ),
          },
          {
            title: "Endangers",
            kind: "main",
            cell: ({ deadlines }) => (
              <Box miw="13rem" lh={1.8}>
                {deadlines.slice(0, MAX_NAMED).map(({ workflow, due, state }, index) => (
                  <Fragment key={index}>
                    <Status status={deadlineStatus(state)} /> {workflow}{" "}
                    <Quiet>due&nbsp;{clockOn(plan.date, due)}</Quiet>
                    <br />
                  </Fragment>
                ))}
                {deadlines.length > MAX_NAMED && (
                  <Quiet>and {number(deadlines.length - MAX_NAMED)} more</Quiet>
                )}
              </Box>
            ),
          },
          {
            title: "Act by",
            cell: ({ actBy }) =>
              actBy && (
                <>
                  <Text span hiddenFrom="sm">
                    Act by{" "}
                  </Text>
                  <Time at={actBy} />
                  <Quiet block>
                    <Relative at={actBy} />
                  </Quiet>
                </>
              ),
          },
          {
            title: "Actions",
            kind: "actions",
            cell: ({ name, run }) => (
              <>
                {isBroken(run) && <RepairButton run={run.run} look="small" />}
                {lanes.has(name) && (
                  <Control
                    role="viewer"
                    look="small"
                    label="Details"
                    onClick={() => onOpen(name)}
                  />
                )}
              </>
            ),
          },
        ]}
      />
      <ShowMore
        query={{ hasNextPage: causes.length > most, fetchNextPage: () => setMost(most + 20) }}
      />
    </Panel>
  );
}
