import { Stack } from "@mantine/core";
import { Legend, Mark } from "@/ui/Status";
import classes from "./timeline.module.css";

export const SLOTS = { upcoming: "Upcoming", skipped: "Skipped by a calendar", shifted: "Shifted" };
export const BANDS = {
  holiday: "Holiday",
  blackout: "Blackout",
  weekend: "Weekend",
  window_closed: "Window closed",
  market_open: "Market open",
  paused: "Paused or stopped",
  run_times_paused: "Some times paused",
  backfill: "Being backfilled",
};
const TONES = [
  ["good", "Succeeded"],
  ["bad", "Failed"],
  ["warn", "Missed or refused"],
  ["idle", "Skipped or canceled"],
  ["held", "Paused or awaiting approval"],
  ["live", "Running"],
] as const;

export function Key() {
  const signs = (names: Record<string, string>, className?: string) =>
    Object.entries(names).map(([kind, label]): [string, React.ReactNode] => [
      label,
      <span className={className} data-kind={kind} />,
    ]);
  return (
    <Stack gap={6} className={classes.key}>
      <Legend
        entries={[
          ...TONES.map(([tone, label]): [string, React.ReactNode] => [label, <Mark tone={tone} />]),
          ...signs(SLOTS, classes.sign),
          [
            "Backfill or rerun",
            <span className={classes.replay}>
              <Mark tone="good" />
            </span>,
          ],
        ]}
      />
      <Legend entries={signs(BANDS, classes.band)} />
    </Stack>
  );
}
