import { Text } from "@mantine/core";
import type { Got } from "@/api/types";
import { planLink } from "@/lib/links";
import { showDate } from "@/lib/time";
import { DataTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { Status } from "@/ui/Status";
import { deadlineStatus } from "@/ui/statuses";
import { Message, TextLink, Titled } from "@/ui/text";
import { Time } from "@/ui/Time";

const MAX_SHOWN = 3;

/** The deadlines that are at risk, or missed and not yet made good. */
export function Deadlines({
  deadlines,
  project,
}: Pick<Got<"/overview">, "deadlines"> & { project?: string }) {
  if (deadlines.length === 0) return null;
  return (
    <Panel
      title="Deadlines that need attention"
      flush
      actions={
        <TextLink to={planLink({ project })}>
          {deadlines.length > MAX_SHOWN ? "See more on the plan" : "See the plan"}
        </TextLink>
      }
    >
      <DataTable
        rows={deadlines.slice(0, MAX_SHOWN).map((deadline, key) => ({ ...deadline, key }))}
        rowKey={({ key }) => key}
        columns={[
          {
            title: "Workflow",
            kind: "main",
            cell: ({ workflow, date }) => (
              <Titled title={workflow} to={planLink({ date, open: workflow })}>
                For {showDate(date)}
              </Titled>
            ),
          },
          { title: "State", cell: ({ state }) => <Status status={deadlineStatus(state)} /> },
          { title: "Due", cell: ({ due }) => <Time at={due} /> },
          {
            title: "Why",
            kind: "main",
            cell: ({ message }) => (
              <Text maw="40rem" lineClamp={3}>
                <Message title>{message ?? ""}</Message>
              </Text>
            ),
          },
        ]}
      />
    </Panel>
  );
}
