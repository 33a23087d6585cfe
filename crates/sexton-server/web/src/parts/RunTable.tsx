import { Box, Text } from "@mantine/core";
import type { ReactNode } from "react";
import type { ListQuery } from "@/api/hooks";
import type { Run } from "@/api/types";
import { compact, count, dollars, words } from "@/lib/format";
import { runLink } from "@/lib/links";
import { showDate } from "@/lib/time";
import { ListTable, type Column } from "@/ui/DataTable";
import { Empty } from "@/ui/states";
import { Status } from "@/ui/Status";
import { Message, Titled } from "@/ui/text";
import { Duration, Time } from "@/ui/Time";

export function describeCause({ cause, asked_by, parent }: Run) {
  if (parent) return `Child of ${parent.workflow} #${parent.run}`;
  return `${cause === "after" ? "After another run" : words(cause)}${asked_by ? ` by ${asked_by}` : ""}`;
}

/** A run that only waits is still `running`, and one that a step has stopped is `skipped`. */
export function RunStatus({ run: { status, reason } }: { run: Run }) {
  return (
    <>
      <Status status={status} />{" "}
      {(reason === "waiting" || reason === "stopped") && <Status status={reason} />}
    </>
  );
}

/** A `stop` step's message is the user's own, so it is shown as it was written. */
export function RunMessage({ run: { reason, message } }: { run: Run }) {
  return reason === "stopped" ? message : <Message>{message ?? ""}</Message>;
}

function Outcome({ run }: { run: Run }) {
  return (
    <Box maw="24rem">
      <RunStatus run={run} /> {(run.count ?? 0) > 1 && count(run.count!, "slot")}
      {run.message && run.status !== "succeeded" && (
        <Text size="xs" c="dimmed" lineClamp={2} mt={2} data-tip={run.message}>
          <RunMessage run={run} />
        </Text>
      )}
    </Box>
  );
}

export function RunDate({ date }: { date: string }) {
  return (
    <time dateTime={date} style={{ whiteSpace: "nowrap" }}>
      {showDate(date)}
    </time>
  );
}

const tokens = (run: Run) => run.input_tokens + run.output_tokens;

export const RUN_NAME: Column<Run> = {
  title: "Run",
  kind: "main",
  cell: (run) => (
    <Titled title={`${run.workflow} #${run.id}`} to={runLink(run.id)}>
      {[describeCause(run), run.trigger].filter(Boolean).join(" · ")}
    </Titled>
  ),
};

interface Props {
  query: ListQuery<"/runs">;
  /** The schedule's time zone. */
  zone?: string | null;
  first?: Column<Run> | false;
  empty?: ReactNode;
}

export function RunTable({
  query,
  zone,
  first = false,
  empty = <Empty title="No runs yet" />,
}: Props) {
  // Most workflows call no model, and the empty columns would crowd a narrow panel.
  const spends = query.data?.some((run) => run.cost > 0 || tokens(run) > 0) ?? false;
  return (
    <ListTable
      projectOf={({ project }) => project}
      query={query}
      empty={empty}
      rowKey={({ id }) => id}
      columns={[
        first,
        RUN_NAME,
        { title: "For", kind: "minor", cell: ({ date }) => <RunDate date={date} /> },
        { title: "Due", cell: (run) => <Time at={run.scheduled_for} zone={zone} stacked /> },
        { title: "Status", cell: (run) => <Outcome run={run} /> },
        { title: "Attempts", kind: "number", cell: ({ attempts }) => attempts || null },
        {
          title: "Duration",
          kind: "number",
          cell: (run) => <Duration from={run.started_at} until={run.ended_at} />,
        },
        spends && {
          title: "Tokens",
          kind: "number",
          cell: (run) => tokens(run) > 0 && compact(tokens(run)),
        },
        spends && { title: "Cost", kind: "number", cell: ({ cost }) => cost > 0 && dollars(cost) },
      ]}
    />
  );
}
