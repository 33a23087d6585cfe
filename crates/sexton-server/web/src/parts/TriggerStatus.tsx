import { IconAlertTriangle, IconFileOff, IconKeyOff, IconPlayerPause } from "@tabler/icons-react";
import type { Trigger } from "@/api/types";
import { Status, Tag } from "@/ui/Status";

export const OBSTACLES = {
  file_missing: { label: "File missing", tone: "bad", icon: IconFileOff },
  secret_missing: { label: "Secret missing", tone: "bad", icon: IconKeyOff },
  inputs_unfit: { label: "Needs attention", tone: "warn", icon: IconAlertTriangle },
  workflow_paused: { label: "Workflow paused", tone: "held", icon: IconPlayerPause },
  project_paused: { label: "Project paused", tone: "held", icon: IconPlayerPause },
  installation_paused: { label: "All paused", tone: "held", icon: IconPlayerPause },
} as const;

/**
 * The state of a trigger, or of one of its run times. "Active" gives way to whatever keeps the
 * trigger from starting runs.
 */
export function TriggerStatus({
  trigger,
  state = trigger.state,
}: {
  trigger: Trigger;
  state?: Trigger["state"];
}) {
  if (state !== "active" || !trigger.obstacle) return <Status status={state} />;
  const { label, ...look } = OBSTACLES[trigger.obstacle.kind];
  return <Tag {...look}>{label}</Tag>;
}
