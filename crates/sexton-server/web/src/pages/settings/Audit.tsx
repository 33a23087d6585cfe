import { Code } from "@mantine/core";
import { useList } from "@/api/hooks";
import { useFilters } from "@/lib/useFilters";
import { ListTable } from "@/ui/DataTable";
import { SearchFilter } from "@/ui/filters";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { Time } from "@/ui/Time";

export function Audit() {
  const [{ actor, subject }] = useFilters();
  const entries = useList("/audit", { query: { actor, subject } }, { smooth: true });
  return (
    <Panel
      title="Audit log"
      flush
      actions={
        <>
          <SearchFilter name="actor" label="Who, by full name" />
          <SearchFilter name="subject" label="Search subjects" />
        </>
      }
    >
      <ListTable
        query={entries}
        rowKey={({ id }) => id}
        empty={<Empty title="No entry matches" />}
        columns={[
          { title: "When", cell: ({ at }) => <Time at={at} /> },
          { title: "Who", cell: ({ actor }) => actor },
          { title: "Action", cell: ({ action }) => <Code>{action}</Code> },
          { title: "Subject", kind: "main", cell: ({ subject }) => subject },
        ]}
      />
    </Panel>
  );
}
