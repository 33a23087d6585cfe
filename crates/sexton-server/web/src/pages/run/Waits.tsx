import type { RunDetail, Schemas } from "@/api/types";
import { runLink } from "@/lib/links";
import { DataTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { Message, Quiet, TextLink, Titled } from "@/ui/text";
import { Relative, Time } from "@/ui/Time";

type Wait = Schemas["WaitView"];

/** Completes "It waits for". */
export function Awaited({ wait: { kind, what, child } }: { wait: Wait }) {
  if (child) return <TextLink to={runLink(child)}>{what}</TextLink>;
  return kind === "time" ? "its timer" : <Message title>{what}</Message>;
}

export function Period({ wait }: { wait: Pick<Wait, "since" | "until" | "gives_up_at"> }) {
  const times = { Since: wait.since, Until: wait.until, "Gives up": wait.gives_up_at };
  return Object.entries(times).map(
    ([label, at]) =>
      at && (
        <Quiet key={label} block>
          {label} <Time at={at} />, <Relative at={at} />
        </Quiet>
      ),
  );
}

/** What the run's steps wait for. Approvals and items have panels of their own. */
export function Waits({ run }: { run: RunDetail }) {
  const waits = run.steps.flatMap(({ id, wait }) => (wait && !wait.approval ? { id, wait } : []));
  if (waits.length === 0) return null;
  return (
    <Panel title="Waiting" flush>
      <DataTable
        rows={waits}
        rowKey={({ id }) => id}
        columns={[
          { title: "Step", cell: ({ id }) => <Titled title={id} /> },
          { title: "Waits for", kind: "main", cell: ({ wait }) => <Awaited wait={wait} /> },
          { title: "When", cell: ({ wait }) => <Period wait={wait} /> },
        ]}
      />
    </Panel>
  );
}
