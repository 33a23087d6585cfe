import { words } from "@/lib/format";
import { duration, isoDate, show } from "@/lib/time";
import type { Deadline, Lane, PlannedRun } from "./lanes";

/** A time of day, with its weekday unless it is on the plan's date. */
export const clockOn = (date: string, at: string) =>
  (isoDate(at) === date ? "" : `${show(at, "weekday")}\u00a0`) + show(at, "clock");

/** A forecast is not good to the second, except for short runs. */
export const about = (ms: number) => duration(ms < 180_000 ? ms : Math.round(ms / 60_000) * 60_000);

export const hasEnded = ({ status, outcome }: PlannedRun) => Boolean(status) && status === outcome;

/** What a run has done or will do, in a few words. */
export function describeRun(run: PlannedRun | undefined, date: string) {
  if (!run) return "No run for this date";
  const { status, outcome, starts_at, ends_at } = run;
  const end = ends_at && clockOn(date, ends_at);
  if (status && hasEnded(run)) return words(status) + (end ? ` at ${end}` : "");
  if (outcome && outcome !== "succeeded") return `Will end ${words(outcome).toLowerCase()}`;
  if (!status) return end ? `Expected by ${end}` : starts_at ? "Will not end" : "Cannot start";
  return `${words(status)}, ${end ? `to end by ${end}` : "with no end in sight"}`;
}

/** How far from its deadline a run ends. */
export function describeMargin({ due, expected_end }: Deadline) {
  if (!expected_end) return "No success in sight";
  const spare = Date.parse(due) - Date.parse(expected_end);
  return spare < 0 ? `${about(-spare)} late` : `${about(spare)} to spare`;
}

export const names = (lanes: Pick<Lane, "workflow">[]) =>
  lanes.map(({ workflow }) => workflow).join(", ");
