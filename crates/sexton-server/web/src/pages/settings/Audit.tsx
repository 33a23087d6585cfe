import { useList } from "@/api/hooks";
import { useFilters } from "@/lib/useFilters";
import { ListTable } from "@/ui/DataTable";
import { SearchFilter } from "@/ui/filters";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { Message, Titled } from "@/ui/text";
import { Time } from "@/ui/Time";

export function Audit() {
  const [{ actor, action, subject }] = useFilters();
  const entries = useList("/audit", { query: { actor, action, subject } }, { smooth: true });
  return (
    <Panel
      title="Audit log"
      flush
      actions={
        <>
          <SearchFilter name="actor" label="Who (exact)" />
          <SearchFilter name="action" label="Search actions" />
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
          {
            title: "Action",
            kind: "main",
            cell: ({ description }) => <Message>{description}</Message>,
          },
          {
            title: "Subject",
            kind: "main",
            cell: ({ subject_name }) => subject_name && <Titled title={subject_name} />,
          },
        ]}
      />
    </Panel>
  );
}
