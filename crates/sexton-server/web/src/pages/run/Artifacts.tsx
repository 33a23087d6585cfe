import { Anchor } from "@mantine/core";
import { API } from "@/api/client";
import { useList } from "@/api/hooks";
import { bytes, stepName } from "@/lib/format";
import { ListTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";

export function Artifacts({ run }: { run: number }) {
  const artifacts = useList("/runs/{id}/artifacts", { path: { id: run }, query: { limit: 20 } });
  if (!artifacts.data?.length && !artifacts.error) return null;
  const url = (path: string) =>
    `${API}/runs/${run}/artifacts/${path.split("/").map(encodeURIComponent).join("/")}`;
  return (
    <Panel title="Artifacts" flush>
      <ListTable
        query={artifacts}
        rowKey={({ path }) => path}
        empty={null}
        columns={[
          {
            title: "File",
            kind: "main",
            cell: ({ path }) => (
              <Anchor href={url(path)} download style={{ overflowWrap: "anywhere" }}>
                {path}
              </Anchor>
            ),
          },
          { title: "Kept by", cell: stepName },
          { title: "Size", kind: "total", cell: ({ size }) => bytes(size) },
        ]}
      />
    </Panel>
  );
}
