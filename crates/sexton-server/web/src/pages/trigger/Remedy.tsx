import { api } from "@/api/client";
import type { Schemas } from "@/api/types";
import { EditSecret } from "@/form/EditSecret";
import { triggerLink, workflowLink } from "@/lib/links";
import { endsSoon, showDate } from "@/lib/time";
import { ProjectPause, WorkflowPause } from "@/parts/holds";
import { CancelBooking, describeBooking, describePause } from "@/parts/pauses";
import { Reactivate, triggerPath } from "@/parts/triggerControls";
import { OBSTACLES } from "@/parts/TriggerStatus";
import { GoButton } from "@/ui/buttons";
import { Notice } from "@/ui/layout";
import { toneOf } from "@/ui/statuses";
import { Message } from "@/ui/text";

type Props = { trigger: Schemas["TriggerDetail"] };

/** Says why a trigger starts no runs, with a button that fixes it. */
export function Remedy({ trigger }: Props) {
  const { state, message, pause, obstacle, coverage_end: end } = trigger;
  const isRepeated = state === "needs_attention" && obstacle?.kind === "inputs_unfit";
  return (
    <>
      {message && (
        <Notice
          tone={toneOf(state)}
          actions={
            state === "disabled" ? (
              <Reactivate trigger={trigger} look="small" />
            ) : (
              <FixInputs trigger={trigger} />
            )
          }
        >
          <Message>{message}</Message>
        </Notice>
      )}
      {end && endsSoon(end.last_day) && (
        <Notice
          tone="warn"
          actions={
            <GoButton
              role="viewer"
              label="Open the calendars"
              look="small"
              to={`/settings/calendars?search=${encodeURIComponent(end.calendar)}`}
            />
          }
        >
          {end.calendar} is known only until {showDate(end.last_day)}. Later slots are skipped.
        </Notice>
      )}
      {pause && <Notice tone="held">{describePause(pause)}</Notice>}
      {trigger.booked_pauses.map((booked) => (
        <Booked key={booked.since + booked.run_time} trigger={trigger} booked={booked} />
      ))}
      {obstacle && !isRepeated && (
        <Notice tone={OBSTACLES[obstacle.kind].tone} actions={<ClearObstacle trigger={trigger} />}>
          <Message>{`${obstacle.message}.`}</Message>
        </Notice>
      )}
    </>
  );
}

function Booked({ trigger, booked }: Props & { booked: Schemas["Booking"] }) {
  const run_time = booked.run_time ?? undefined;
  const params = { ...triggerPath(trigger), query: { from: booked.since, run_time } };
  const cancel = () => api.POST("/workflows/{name}/triggers/{id}/resume", { params });
  return (
    <Notice tone="held" actions={<CancelBooking run={cancel} />}>
      A pause {run_time && `of the ${run_time.slice(0, 5)} run `}is booked {describeBooking(booked)}
    </Notice>
  );
}

function FixInputs({ trigger }: Props) {
  const to = trigger.attached
    ? `${triggerLink(trigger)}/edit?show=inputs`
    : workflowLink(trigger.workflow, "editor");
  return <GoButton label="Fix its inputs" look="small" to={to} />;
}

function ClearObstacle({ trigger }: Props) {
  const { workflow, project, obstacle } = trigger;
  switch (obstacle!.kind) {
    case "inputs_unfit":
      return <FixInputs trigger={trigger} />;
    case "secret_missing":
      return <EditSecret name={trigger.definition.secret as string | undefined} />;
    case "file_missing":
      return (
        <GoButton
          role="viewer"
          label="Open the workflow"
          look="small"
          to={workflowLink(workflow)}
        />
      );
    case "workflow_paused":
      return <WorkflowPause name={workflow} paused look="small" />;
    case "project_paused":
      return <ProjectPause name={project} paused look="small" />;
    case "installation_paused":
      return null;
  }
}
