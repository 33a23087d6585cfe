import { useList } from "@/api/hooks";
import { Decide } from "@/parts/Decide";
import { RUN_NAME } from "@/parts/RunTable";
import { ListTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { Message } from "@/ui/text";
import { Relative, Time } from "@/ui/Time";

export function Decisions() {
  const runs = useList("/runs", { query: { status: "awaiting_approval", limit: 5 } });
  if (!runs.data?.length && !runs.error) return null;
  return (
    <Panel title="Needs your decision" flush>
      <ListTable
        query={runs}
        empty={null}
        rowKey={({ id }) => id}
        columns={[
          RUN_NAME,
          { title: "Due", cell: (run) => <Time at={run.scheduled_for} /> },
          {
            title: "Why",
            kind: "minor",
            cell: ({ message }) => <Message>{message ?? ""}</Message>,
          },
          {
            title: "Expires",
            kind: "minor",
            cell: ({ waits_until }) => waits_until && <Relative at={waits_until} />,
          },
          { title: "Actions", kind: "actions", cell: ({ id }) => <Decide id={id} /> },
        ]}
      />
    </Panel>
  );
}
