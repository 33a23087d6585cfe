import { Text } from "@mantine/core";
import { useList } from "@/api/hooks";
import { dollars, number, stepName } from "@/lib/format";
import { ListTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { Time } from "@/ui/Time";

export function Calls({ run }: { run: number }) {
  const calls = useList("/runs/{id}/calls", { path: { id: run }, query: { limit: 10 } });
  if (!calls.data?.length && !calls.error) return null;
  return (
    <Panel title="Model calls" flush>
      <ListTable
        query={calls}
        rowKey={({ id }) => id}
        empty={null}
        columns={[
          {
            title: "Model",
            kind: "main",
            cell: ({ model, note }) => (
              <div style={{ overflowWrap: "anywhere" }}>
                {model}
                {note && (
                  <Text size="xs" c="dimmed">
                    {note}
                  </Text>
                )}
              </div>
            ),
          },
          {
            title: "Step",
            cell: (call) => <span style={{ whiteSpace: "nowrap" }}>{stepName(call)}</span>,
          },
          { title: "Started", kind: "minor", cell: ({ started_at }) => <Time at={started_at} /> },
          { title: "Tokens in", kind: "number", cell: (call) => number(call.input_tokens) },
          { title: "Tokens out", kind: "number", cell: (call) => number(call.output_tokens) },
          {
            title: "Cost",
            kind: "total",
            cell: ({ cost, is_estimate }) => `${is_estimate ? "up to " : ""}${dollars(cost)}`,
          },
        ]}
      />
    </Panel>
  );
}
