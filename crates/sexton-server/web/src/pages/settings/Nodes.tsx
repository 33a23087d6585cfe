import { api, byId } from "@/api/client";
import { useGet, useList } from "@/api/hooks";
import type { Item } from "@/api/types";
import { count } from "@/lib/format";
import { ActionButton } from "@/ui/buttons";
import { ListTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { Tag } from "@/ui/Status";
import { Quiet, Titled } from "@/ui/text";
import { Relative, Time } from "@/ui/Time";

type Props = { node: Item<"/nodes"> };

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
            cell: ({ id, name, version }) => (
              <Titled title={name}>
                Node {id} · version {version}
              </Titled>
            ),
          },
          { title: "State", cell: (node) => <State node={node} /> },
          { title: "Labels", cell: ({ labels = [] }) => labels.join(", ") },
          {
            title: "Work",
            cell: ({ started_runs, slots = 0 }) =>
              `${count(started_runs, "run")}, ${count(slots, "worker")}`,
          },
          // On SQLite the only node has no lease, so it has no heartbeat to show.
          installation?.database === "postgresql" && {
            title: "Last seen",
            cell: ({ seen_at }) => <Relative at={seen_at} past />,
          },
          {
            title: "Actions",
            kind: "actions",
            cell: (node) => node.lost_at && <DeclareDead node={node} />,
          },
        ]}
      />
    </Panel>
  );
}

function State({ node: { lost_at } }: Props) {
  if (!lost_at) return <Tag tone="good">Alive</Tag>;
  return (
    <>
      <Tag tone="warn">Stopped</Tag>
      <Quiet block>
        Its commands may be running. Their runs wait for its restart until <Time at={lost_at} />.
      </Quiet>
    </>
  );
}

function DeclareDead({ node: { id, name } }: Props) {
  return (
    <ActionButton
      role="admin"
      label="Declare dead"
      look="small"
      confirm={{
        question: `Declare node ${id} on ${name} dead?`,
        body: "Its runs are interrupted now, and give up their places. Make sure that its commands are gone: if they are still running, the next runs can overlap them.",
        danger: true,
      }}
      run={() => api.DELETE("/nodes/{id}", byId(id))}
      done={`Node ${id} is dead`}
    />
  );
}
