import { IconBan, IconRepeat, IconRepeatOnce } from "@tabler/icons-react";
import { useParams } from "wouter";
import { navigate } from "@/lib/base";
import { answer, api, ApiError, byId } from "@/api/client";
import { useGet } from "@/api/hooks";
import type { RunDetail } from "@/api/types";
import { runLink, triggerLink, workflowLink } from "@/lib/links";
import { showMoment } from "@/lib/time";
import { useFilters } from "@/lib/useFilters";
import { Decide } from "@/parts/Decide";
import { Findings, gateFindings } from "@/parts/Findings";
import { LiftWindow } from "@/parts/holds";
import { RunInputs } from "@/parts/RunInputs";
import { describeCause } from "@/parts/RunTable";
import { StepGraph } from "@/parts/StepGraph";
import { ActionButton } from "@/ui/buttons";
import { Columns, Facts, Notice, Page, Panel } from "@/ui/layout";
import { Loaded } from "@/ui/states";
import { Status } from "@/ui/Status";
import { toneOf } from "@/ui/statuses";
import { Message, TextLink } from "@/ui/text";
import { Duration, Time } from "@/ui/Time";
import { Attempts } from "./Attempts";
import { Logs } from "./Logs";
import { Usage } from "./Usage";
import { Values } from "./Values";

type Props = { run: RunDetail };

export default function Run() {
  const id = useParams<{ id: string }>().id as unknown as number;
  return (
    <Loaded query={useGet("/runs/{id}", byId(id).params)}>{(run) => <Details run={run} />}</Loaded>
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
      badges={<Status status={run.status} />}
      actions={<Controls run={run} />}
    >
      {run.message && run.status !== "succeeded" && (
        <Notice tone={toneOf(run.status)} actions={<Release run={run} />}>
          <Message>{run.message}</Message>
          {run.actions.includes("approve") && <RunInputs run={run} />}
        </Notice>
      )}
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
        {run.started_at && <Logs run={run} step={step} />}
        <Values run={run} step={step} />
      </Columns>
    </Page>
  );
}

function Release({ run }: Props) {
  if (run.status === "awaiting_approval") return <Decide run={run} />;
  return run.pause_reason === "run_window" && <LiftWindow workflow={run.workflow} />;
}

function Controls({ run: { id, ended, actions, stopping } }: Props) {
  if (!ended) {
    return (
      <ActionButton
        label={stopping ? "Stopping" : "Cancel run"}
        icon={IconBan}
        disabled={!actions.includes("cancel")}
        run={() => api.POST("/runs/{id}/cancel", byId(id))}
        confirm={{
          question: `Cancel run ${id}?`,
          body: "Steps that are running are stopped.",
          danger: true,
        }}
      />
    );
  }
  const rerun = (failed_only: boolean) => ({
    run: () => answer(api.POST("/runs/{id}/rerun", { ...byId(id), body: { failed_only } })),
    then: (run: { id: number }) => navigate(runLink(run.id)),
  });
  return (
    <>
      {actions.includes("rerun") && (
        <ActionButton label="Rerun" icon={IconRepeat} {...rerun(false)} />
      )}
      {actions.includes("rerun_failed") && (
        <ActionButton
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
  const { workflow, trigger } = run;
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
          Cause: describeCause(run),
          "Rerun of": run.rerun_of && (
            <TextLink to={runLink(run.rerun_of)}>#{run.rerun_of}</TextLink>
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
