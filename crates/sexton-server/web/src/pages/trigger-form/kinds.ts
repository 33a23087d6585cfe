import type { Settings, WorkflowDetail } from "@/api/types";
import { initialInputs } from "@/form/InputFields";

/**
 * Each kind of trigger: its name in the dashboard, its first tab's title, and a new form's values.
 */
export const KINDS = {
  schedule: {
    noun: "schedule",
    tab: "Cadence",
    initial: (timezone) => ({ at: ["09:00"], timezone }),
  },
  monitor: {
    noun: "signal monitor",
    tab: "Signal",
    initial: (timezone) => ({
      every: "5m",
      timezone,
      probe: { http: { url: "https://example.com/status" } },
      match: "output.body.ready",
    }),
  },
  webhook: { noun: "webhook", tab: "Webhook", initial: () => ({}) },
  after: { noun: "follow-up", tab: "After", initial: () => ({ status: ["succeeded"] }) },
} satisfies Record<string, { noun: string; tab: string; initial: (zone: string) => Settings }>;

export type Kind = keyof typeof KINDS;

/** Adds `false` for each required yes/no input that a trigger lacks, as its switch shows "off". */
export const withSwitches = (workflow: WorkflowDetail, definition: Settings): Settings => ({
  ...definition,
  inputs: { ...initialInputs(workflow.inputs), ...(definition.inputs as Settings | undefined) },
});
