import { useGet } from "@/api/hooks";
import type { Trigger } from "@/api/types";
import { number } from "@/lib/format";
import { triggerPath } from "@/parts/triggerControls";
import { DataTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { Empty, Loaded } from "@/ui/states";
import { Message } from "@/ui/text";
import { Time } from "@/ui/Time";

export function RefusedDeliveries({ trigger }: { trigger: Trigger }) {
  const query = useGet("/workflows/{name}/triggers/{id}/refused-deliveries", triggerPath(trigger));
  return (
    <Panel title="Refused deliveries" flush>
      <Loaded query={query}>
        {({ items }) =>
          items.length === 0 ? (
            <Empty title="None has been refused" />
          ) : (
            <DataTable
              rows={items}
              rowKey={({ reason }) => reason}
              columns={[
                { title: "Why", kind: "main", cell: ({ reason }) => <Message>{reason}</Message> },
                { title: "Latest", cell: ({ last_at }) => <Time at={last_at} /> },
                { title: "Deliveries", kind: "total", cell: ({ count }) => `${number(count)}×` },
              ]}
            />
          )
        }
      </Loaded>
    </Panel>
  );
}
