import { IconBan, IconRepeat, IconRepeatOnce } from "@tabler/icons-react";
import { navigate } from "@/lib/base";
import { answer, api, byId } from "@/api/client";
import type { RunDetail } from "@/api/types";
import { runLink } from "@/lib/links";
import { RepairButton } from "@/parts/Repair";
import { ActionButton } from "@/ui/buttons";

type Props = { run: RunDetail };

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

export function Controls({ run }: Props) {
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
