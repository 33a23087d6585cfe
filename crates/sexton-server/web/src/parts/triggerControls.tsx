import { Space } from "@mantine/core";
import { IconBolt, IconEye, IconPencil, IconRefresh } from "@tabler/icons-react";
import { answer, api } from "@/api/client";
import type { Run, Trigger } from "@/api/types";
import { count, words } from "@/lib/format";
import { triggerLink } from "@/lib/links";
import { ActionButton, DeleteButton, GoButton, type ControlProps } from "@/ui/buttons";
import { PauseToggle } from "./pauses";
import { KINDS, type Kind } from "./triggerKinds";

type Props = Pick<ControlProps, "look"> & { trigger: Trigger };

export const triggerTitle = ({ name, workflow }: Trigger) => name ?? workflow;
export const triggerPath = ({ workflow: name, id }: Pick<Trigger, "workflow" | "id">) => ({
  path: { name, id },
});
const describeNewRun = ({ id, status, message }: Run) =>
  `Run ${id}: ${words(status).toLowerCase()}${message ? `. ${message}` : ""}`;

/** What deleting a trigger or a workflow does to its runs that have not ended. */
export function describeStopped(runs: Pick<Trigger, "started_runs" | "waiting_runs">) {
  const effects = [
    runs.started_runs > 0 && `stops ${count(runs.started_runs, "run")} in progress`,
    runs.waiting_runs > 0 && `cancels ${count(runs.waiting_runs, "waiting run")}`,
  ].filter(Boolean);
  return effects.length
    ? `This ${effects.join(" and ")}.`
    : "A run that is in progress by then is stopped.";
}

function RunNow({ trigger, look }: Props) {
  const run = () =>
    answer(api.POST("/workflows/{name}/triggers/{id}/run", { params: triggerPath(trigger) }));
  const why = trigger.why_not_runnable;
  if (!why)
    return (
      <ActionButton
        label="Run now"
        role="operator"
        icon={IconBolt}
        look={look}
        run={run}
        done={describeNewRun}
      />
    );
  return look === "icon" && <Space w={28} />;
}

export function Reactivate({ trigger, look }: Props) {
  const run = () =>
    api.POST("/workflows/{name}/triggers/{id}/resume", { params: triggerPath(trigger) });
  return (
    <ActionButton
      label="Reactivate"
      role="operator"
      icon={IconRefresh}
      look={look}
      run={run}
      done={`Reactivated ${triggerTitle(trigger)}`}
    />
  );
}

/** Pauses the trigger, or one of its run times. */
export function TriggerPause({
  trigger,
  look,
  runTime,
}: Props & { runTime?: Trigger["run_times"][number] }) {
  const params = { ...triggerPath(trigger), query: { run_time: runTime?.time } };
  return (
    <PauseToggle
      look={look}
      what={runTime ? `the ${runTime.time.slice(0, 5)} run` : triggerTitle(trigger)}
      paused={runTime ? Boolean(runTime.pause) : trigger.state === "paused"}
      effect="No runs are made while it is paused, and resuming does not catch up."
      pause={(body) => api.POST("/workflows/{name}/triggers/{id}/pause", { params, body })}
      resume={() => api.POST("/workflows/{name}/triggers/{id}/resume", { params })}
    />
  );
}

export function TriggerControls({ trigger, look, onDeleted }: Props & { onDeleted?: () => void }) {
  const form = `${triggerLink(trigger)}/edit`;
  return (
    <>
      <RunNow trigger={trigger} look={look} />
      {trigger.state === "disabled" ? (
        look === "icon" && <Reactivate trigger={trigger} look={look} />
      ) : trigger.state === "needs_attention" ? (
        look === "icon" && <Space w={28} />
      ) : (
        <TriggerPause trigger={trigger} look={look} />
      )}
      {trigger.attached ? (
        <GoButton label="Edit" icon={IconPencil} look={look} to={form} />
      ) : (
        <GoButton label="View settings" icon={IconEye} look={look} to={form} />
      )}
      {!trigger.attached && look === "icon" && <Space w={28} />}
      {trigger.attached && (
        <DeleteButton
          what={trigger.name ?? `this ${KINDS[trigger.kind as Kind].noun}`}
          look={look}
          then={onDeleted}
          run={() =>
            api.DELETE("/workflows/{name}/triggers/{id}", { params: triggerPath(trigger) })
          }
        >
          “{trigger.description}” no longer starts {trigger.workflow}, and the history of its runs
          is deleted too. <b>{describeStopped(trigger)}</b> To keep its runs, pause it instead.
        </DeleteButton>
      )}
    </>
  );
}
