import { useGet, useList } from "@/api/hooks";
import { count } from "@/lib/format";
import { ListTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { Titled } from "@/ui/text";
import { Relative } from "@/ui/Time";

export function Nodes() {
  const installation = useGet("/installation").data;
  return (
    <Panel
      title="Nodes"
      about={
        installation &&
        `Sexton ${installation.version} on ${installation.database === "sqlite" ? "SQLite" : "PostgreSQL"}.`
      }
      flush
    >
      <ListTable
        query={useList("/nodes")}
        rowKey={({ id }) => id}
        empty={<Empty title="No nodes" />}
        columns={[
          {
            title: "Node",
            kind: "main",
            cell: ({ name, version }) => <Titled title={name}>Version {version}</Titled>,
          },
          { title: "Labels", cell: ({ labels = [] }) => labels.join(", ") },
          {
            title: "Work",
            cell: ({ started_runs, slots = 0 }) =>
              `${count(started_runs, "run")}, ${count(slots, "slot")}`,
          },
          // On SQLite the only node has no lease, so it has no heartbeat to show.
          installation?.database === "postgresql" && {
            title: "Last seen",
            cell: ({ seen_at }) => <Relative at={seen_at} />,
          },
        ]}
      />
    </Panel>
  );
}
