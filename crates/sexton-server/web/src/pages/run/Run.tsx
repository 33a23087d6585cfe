import { useParams } from "wouter";
import { Scope } from "@/api/session";
import { navigate } from "@/lib/base";
import { byId } from "@/api/client";
import { useGet } from "@/api/hooks";
import type { RunDetail } from "@/api/types";
import { words } from "@/lib/format";
import { runLink } from "@/lib/links";
import { useFilters } from "@/lib/useFilters";
import { Findings, gateFindings } from "@/parts/Findings";
import { LiftWindow } from "@/parts/holds";
import { RepairDialog } from "@/parts/Repair";
import { RunMessage, RunStatus } from "@/parts/RunTable";
import { StepGraph } from "@/parts/StepGraph";
import { Columns, Notice, Page, Panel } from "@/ui/layout";
import { Loaded } from "@/ui/states";
import { toneOf } from "@/ui/statuses";
import { TextLink } from "@/ui/text";
import { Approvals } from "./Approvals";
import { Artifacts } from "./Artifacts";
import { Attempts } from "./Attempts";
import { Calls } from "./Calls";
import { Controls } from "./Controls";
import { ItemDialog } from "./Item";
import { Items } from "./Items";
import { Logs } from "./Logs";
import { Summary } from "./Summary";
import { Usage } from "./Usage";
import { Outputs, Values } from "./Values";
import { Waits } from "./Waits";

type Props = { run: RunDetail };

export default function Run() {
  const id = useParams<{ id: string }>().id as unknown as number;
  return (
    <Loaded query={useGet("/runs/{id}", byId(id).params)}>
      {(run) => (
        <Scope value={run.project}>
          <Details key={run.id} run={run} />
        </Scope>
      )}
    </Loaded>
  );
}

function Details({ run }: Props) {
  const [{ step }, set] = useFilters();
  const aside = (
    <>
      <Summary run={run} />
      <Usage run={run} />
      <Panel title="Gates" about="What a run must pass before it starts.">
        <Findings findings={gateFindings(run.gates)} />
      </Panel>
    </>
  );
  return (
    <Page
      title={`${run.workflow} #${run.id}`}
      badges={<RunStatus run={run} />}
      actions={<Controls run={run} />}
    >
      <Explanation run={run} />
      <Afterwards run={run} />
      <Marked run={run} />
      {run.status === "awaiting_approval" && <Approvals run={run} />}
      <Waits run={run} />
      <Columns aside={aside}>
        <Panel title="Steps" flush>
          <StepGraph
            steps={run.graph}
            states={run.steps}
            selected={step}
            onSelect={(id) => set({ step: id === step ? null : id })}
          />
          {run.executions.length > 0 && <Attempts run={run} />}
        </Panel>
        {run.steps.map(
          ({ id, items }) =>
            items &&
            (!step || id === step) && <Items key={id} run={run} step={id} counts={items} />,
        )}
        <Outputs run={run} />
        <Artifacts run={run.id} />
        <Calls run={run.id} />
        {run.started_at && <Logs run={run} step={step} />}
        <Values run={run} step={step} />
      </Columns>
      <ItemDialog run={run} />
      <RepairDialog then={({ id }) => navigate(runLink(id))} />
    </Page>
  );
}

function Explanation({ run }: Props) {
  const { status, reason, message, in_finally, pause_reason, workflow } = run;
  if (in_finally)
    return <Notice tone="live">Its steps have ended. It ends when its finally steps have.</Notice>;
  // The panels below say more about a wait than its message does.
  const waits = status === "awaiting_approval" || reason === "waiting";
  if (!message || status === "succeeded" || waits) return null;
  return (
    <Notice
      tone={toneOf(status)}
      actions={pause_reason === "run_window" && <LiftWindow workflow={workflow} />}
    >
      {reason === "stopped" && "A step stopped it: "}
      <RunMessage run={run} />
    </Notice>
  );
}

/** What has happened since a run failed, which matters before anybody reruns it. */
function Afterwards({ run: { status, reruns, newer_version, version, actions } }: Props) {
  if (status === "succeeded") return null;
  const mended = reruns.find(({ status }) => status === "succeeded");
  const later = mended ?? reruns.at(-1);
  if (later)
    return (
      <Notice tone={toneOf(later.status)}>
        It has been {mended ? "mended by" : "rerun as"}{" "}
        <TextLink to={runLink(later.id)}>run {later.id}</TextLink>
        {!mended && ` (${words(later.status).toLowerCase()})`}.
      </Notice>
    );
  if (!newer_version || !actions.includes("rerun")) return null;
  return (
    <Notice>
      Main is now version {newer_version}. A rerun keeps version {version}, and a repair can use
      main.
    </Notice>
  );
}

/** The steps that somebody has counted as succeeded, with who and why. */
function Marked({ run }: Props) {
  return run.executions
    .filter(({ reason }) => reason === "marked_done")
    .map(({ step, message }) => (
      <Notice key={step} tone="held">
        <b>{step}:</b> {message}
      </Notice>
    ));
}
