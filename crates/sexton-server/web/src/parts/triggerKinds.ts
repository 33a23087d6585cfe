import type { Settings } from "@/api/types";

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
    noun: "monitor",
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
