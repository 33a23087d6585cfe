import type { Trigger } from "@/api/types";
import { triggerLink, workflowLink } from "@/lib/links";
import { describePause } from "@/parts/pauses";
import { Reactivate } from "@/parts/triggerControls";
import { GoButton } from "@/ui/buttons";
import { Notice } from "@/ui/layout";
import { toneOf } from "@/ui/statuses";
import { Message } from "@/ui/text";

/** Says why a trigger makes no runs, with a button that fixes it. */
export function Remedy({ trigger }: { trigger: Trigger }) {
  const { state, message, pause, attached, workflow } = trigger;
  if (!message) return pause && <Notice tone="held">{describePause(pause)}</Notice>;
  const fix = attached ? `${triggerLink(trigger)}/edit` : workflowLink(workflow, "editor");
  const remedy =
    state === "disabled" ? (
      <Reactivate trigger={trigger} look="small" />
    ) : (
      <GoButton label="Fix its inputs" look="small" to={fix} />
    );
  return (
    <Notice tone={toneOf(state)} actions={remedy}>
      <Message>{message}</Message>
    </Notice>
  );
}
