import {
  IconAlarm,
  IconAlertTriangle,
  IconArrowBackUp,
  IconArrowsExchange,
  IconBan,
  IconBolt,
  IconCalendarOff,
  IconCircleCheck,
  IconCircleDashed,
  IconCircleDot,
  IconCircleMinus,
  IconCircleOff,
  IconCircleX,
  IconClockOff,
  IconClockPause,
  IconClockX,
  IconCoinOff,
  IconFlag,
  IconFlagCheck,
  IconFlagX,
  IconGauge,
  IconHandStop,
  IconHourglassEmpty,
  IconHourglassOff,
  IconLoader2,
  IconPlayerPause,
  IconPlayerSkipForward,
  IconPlayerStop,
  IconRoute,
  IconThumbDown,
  IconUserQuestion,
  type Icon,
} from "@tabler/icons-react";
import type { Schemas } from "@/api/types";

export type Tone = "good" | "bad" | "warn" | "live" | "held" | "idle";
export type AnyStatus =
  | Schemas["Status"]
  | Schemas["StepStatus"]
  | Schemas["TriggerStatus"]
  | ReturnType<typeof deadlineStatus>;

/** A run can be `missed` too, which means something else. */
export const deadlineStatus = (state: Schemas["DeadlineState"]) =>
  state === "missed" ? "deadline_missed" : state;

const RUNS = {
  succeeded: ["good", IconCircleCheck],
  failed: ["bad", IconCircleX],
  timed_out: ["bad", IconClockX],
  over_budget: ["bad", IconCoinOff],
  interrupted: ["bad", IconBolt],
  missed: ["warn", IconCalendarOff],
  rate_limited: ["warn", IconGauge],
  refused: ["warn", IconHandStop],
  expired: ["warn", IconHourglassOff],
  skipped: ["idle", IconPlayerSkipForward],
  replaced: ["idle", IconArrowsExchange],
  canceled: ["idle", IconBan],
  rejected: ["idle", IconThumbDown],
  awaiting_approval: ["held", IconUserQuestion],
  paused: ["held", IconPlayerPause],
  queued: ["live", IconHourglassEmpty],
  running: ["live", IconLoader2],
  retrying: ["live", IconArrowBackUp],
} satisfies Record<Schemas["Status"], [Tone, Icon]>;

/** The tone and icon of every status of a run, a step, a trigger or a deadline. They are only for display. */
export const STATUSES: Record<AnyStatus, [Tone, Icon]> = {
  ...RUNS,
  pending: ["idle", IconCircleDashed],
  not_run: ["idle", IconCircleMinus],
  waiting: ["held", IconClockPause],
  throttled: ["warn", IconClockOff],
  stopped: ["idle", IconPlayerStop],
  active: ["good", IconCircleDot],
  disabled: ["bad", IconCircleOff],
  needs_attention: ["warn", IconAlertTriangle],
  ended: ["idle", IconFlag],
  on_track: ["good", IconRoute],
  at_risk: ["warn", IconAlarm],
  met: ["good", IconFlagCheck],
  deadline_missed: ["bad", IconFlagX],
};

export const RUN_STATUSES = Object.keys(RUNS) as Schemas["Status"][];
export const toneOf = (status: AnyStatus) => STATUSES[status][0];
/** The statuses that count as failures, as a filter for runs. */
export const FAILURES = RUN_STATUSES.filter((status) => toneOf(status) === "bad").join();
