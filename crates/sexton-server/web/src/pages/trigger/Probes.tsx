import { useList } from "@/api/hooks";
import type { Trigger } from "@/api/types";
import { RunTable } from "@/parts/RunTable";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";

export function Probes({ trigger: { workflow, id, timezone, matched } }: { trigger: Trigger }) {
  const probes = useList("/workflows/{name}/triggers/{id}/probes", {
    path: { name: workflow, id },
    query: { limit: 5 },
  });
  const about =
    typeof matched === "boolean" &&
    `The latest successful probe ${matched ? "matched" : "did not match"}. Open it to see its output.`;
  return (
    <Panel title="Latest probes" about={about} flush>
      <RunTable query={probes} zone={timezone} empty={<Empty title="No probes yet" />} />
    </Panel>
  );
}
