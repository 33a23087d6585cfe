import { useList } from "@/api/hooks";
import type { RunDetail } from "@/api/types";
import { Decide } from "@/parts/Decide";
import { Request, requestKey } from "@/parts/Request";
import { ListTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { Period } from "./Waits";

export function Approvals({ run }: { run: RunDetail }) {
  const requests = useList("/runs/{id}/approvals", { path: { id: run.id }, query: { limit: 10 } });
  return (
    <Panel title="Awaiting approval" about="A rejection ends the whole run." flush>
      <ListTable
        query={requests}
        rowKey={requestKey}
        empty={<Empty title="Every request has been answered" />}
        columns={[
          { title: "Request", kind: "main", cell: (it) => <Request run={run} request={it} /> },
          { title: "When", cell: (request) => <Period wait={request} /> },
          { title: "Actions", kind: "actions", cell: (it) => <Decide run={run} request={it} /> },
        ]}
      />
    </Panel>
  );
}
