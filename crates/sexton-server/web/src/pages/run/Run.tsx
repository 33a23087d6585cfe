import { Group } from "@mantine/core";
import { IconBan, IconRepeat, IconRepeatOnce } from "@tabler/icons-react";
import { useParams } from "wouter";
import { Scope } from "@/api/session";
import { navigate } from "@/lib/base";
import { answer, api, ApiError, byId } from "@/api/client";
import { useGet } from "@/api/hooks";
import type { RunDetail } from "@/api/types";
import { words } from "@/lib/format";
import { planLink, runLink, triggerLink, workflowLink } from "@/lib/links";
import { showMoment } from "@/lib/time";
import { useFilters } from "@/lib/useFilters";
import { Findings, gateFindings } from "@/parts/Findings";
import { LiftWindow } from "@/parts/holds";
import { RepairButton, RepairDialog } from "@/parts/Repair";
import { describeCause, RunDate, RunMessage, RunStatus } from "@/parts/RunTable";
import { StepGraph } from "@/parts/StepGraph";
import { ActionButton } from "@/ui/buttons";
import { Columns, Facts, Notice, Page, Panel } from "@/ui/layout";
import { Loaded } from "@/ui/states";
import { Status } from "@/ui/Status";
import { toneOf } from "@/ui/statuses";
import { TextLink } from "@/ui/text";
import { Duration, Time } from "@/ui/Time";
import { Approvals } from "./Approvals";
import { Artifacts } from "./Artifacts";
import { Attempts } from "./Attempts";
import { Calls } from "./Calls";
import { ItemDialog } from "./Item";
import { Items } from "./Items";
import { Logs } from "./Logs";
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

function describeCancel({ in_finally, was_canceled, graph }: RunDetail) {
  if (in_finally && was_canceled) return "What they were to clean up stays as it is.";
  if (in_finally)
    return "Only its finally steps are left. They go on, unless you then stop them too.";
  return [
    "Steps that are running are stopped.",
    graph.some(({ kind }) => kind === "workflow") && "So are its child runs.",
    graph.some((step) => step.finally) && "If it has started, its finally steps still run.",
  ]
    .filter(Boolean)
    .join(" ");
}

function Cancel({ run }: Props) {
  const { id, actions, stopping } = run;
  const stopsFinally = run.in_finally && run.was_canceled;
  return (
    <ActionButton
      role="operator"
      label={stopping ? "Stopping" : stopsFinally ? "Stop the finally steps" : "Cancel run"}
      icon={IconBan}
      disabled={!actions.includes("cancel")}
      run={() => api.POST("/runs/{id}/cancel", byId(id))}
      confirm={{
        question: stopsFinally ? `Stop the finally steps of run ${id}?` : `Cancel run ${id}?`,
        body: describeCancel(run),
        danger: true,
      }}
    />
  );
}

function Controls({ run }: Props) {
  const { id, ended, actions } = run;
  if (!ended) return <Cancel run={run} />;
  const rerun = (failed_only: boolean) => ({
    run: () => answer(api.POST("/runs/{id}/rerun", { ...byId(id), body: { failed_only } })),
    then: (run: { id: number }) => navigate(runLink(run.id)),
  });
  return (
    <>
      {actions.includes("rerun") && <RepairButton run={id} />}
      {actions.includes("rerun") && (
        <ActionButton role="operator" label="Rerun" icon={IconRepeat} {...rerun(false)} />
      )}
      {actions.includes("rerun_failed") && (
        <ActionButton
          role="operator"
          label="Rerun what failed"
          icon={IconRepeatOnce}
          look="primary"
          {...rerun(true)}
        />
      )}
    </>
  );
}

function Summary({ run }: Props) {
  const { workflow, trigger, parent } = run;
  const children = [...new Set(run.executions.flatMap(({ child }) => child ?? []))];
  const { data, error } = useGet(
    "/workflows/{name}/triggers/{id}",
    { path: { name: workflow, id: trigger ?? "" } },
    { enabled: Boolean(trigger) },
  );
  const zone = data?.timezone;
  const isTriggerGone = error instanceof ApiError && error.status === 404;
  return (
    <Panel title="Summary">
      <Facts
        facts={{
          Workflow: (
            <>
              <TextLink to={workflowLink(workflow)}>{workflow}</TextLink>,{" "}
              {run.version ? `version ${run.version}` : "draft"}
            </>
          ),
          Trigger:
            trigger &&
            (isTriggerGone ? (
              `${trigger}, since removed`
            ) : (
              <TextLink to={triggerLink({ workflow, id: trigger })}>{trigger}</TextLink>
            )),
          Cause: !parent && describeCause(run),
          Parent: parent && (
            <TextLink to={runLink(parent.run)}>
              {parent.workflow} #{parent.run}
            </TextLink>
          ),
          Children: children.length > 0 && (
            <Group gap="0 8px">
              {children.map((id) => (
                <TextLink key={id} to={runLink(id)}>
                  #{id}
                </TextLink>
              ))}
            </Group>
          ),
          "Rerun of": run.rerun_of && (
            <TextLink to={runLink(run.rerun_of)}>#{run.rerun_of}</TextLink>
          ),
          Reruns:
            run.reruns.length > 0 &&
            run.reruns.map(({ id, status }) => (
              <div key={id}>
                <TextLink to={runLink(id)}>#{id}</TextLink> <Status status={status} />
              </div>
            )),
          "For the date": (
            <TextLink to={planLink({ date: run.date, workflow })}>
              <RunDate date={run.date} />
            </TextLink>
          ),
          Due: <Time at={run.scheduled_for} zone={zone} />,
          "Stands for": run.stands_for?.map(showMoment).join("; "),
          "Waits until": run.waits_until && <Time at={run.waits_until} zone={zone} />,
          Started: run.started_at && <Time at={run.started_at} zone={zone} />,
          Duration: run.started_at && <Duration from={run.started_at} until={run.ended_at} />,
          Attempts: run.attempts,
          Model: run.model,
        }}
      />
    </Panel>
  );
}
