import { Box, Text } from "@mantine/core";
import { type ReactNode } from "react";
import { useGet } from "@/api/hooks";
import type { Got } from "@/api/types";
import { dollars, number } from "@/lib/format";
import { triggerLink, withQuery } from "@/lib/links";
import { addDays, isoDate, viewerZone } from "@/lib/time";
import { useFilters } from "@/lib/useFilters";
import { triggerTitle } from "@/parts/triggerControls";
import { deferred } from "@/ui/deferred";
import { ChoiceFilter, DateFilter } from "@/ui/filters";
import { Panel } from "@/ui/layout";
import { Loaded } from "@/ui/states";
import { FAILURES } from "@/ui/statuses";
import { Quiet, TextLink } from "@/ui/text";
import { Relative } from "@/ui/Time";
import { Deadlines } from "./Deadlines";
import classes from "./overview.module.css";

const Charts = deferred(() => import("./Charts"), null);

export function PeriodFilter() {
  const [{ period }] = useFilters();
  const label = (choice: string) =>
    choice === "custom" ? "Choose dates" : choice === "1" ? "Today" : `Past ${choice} days`;
  return (
    <>
      <ChoiceFilter
        name="period"
        all="Past month"
        choices={["1", "7", "90", "custom"]}
        label={label}
      />
      {period === "custom" && (
        <>
          <DateFilter name="from" label="From" />
          <DateFilter name="to" label="To" />
        </>
      )}
    </>
  );
}

export function Overview() {
  const [{ period, from, to, project }] = useFilters();
  const dates =
    period === "custom"
      ? { from, until: to && addDays(to, 1) }
      : { from: period && addDays(isoDate(), 1 - Number(period)) };
  const overview = useGet(
    "/overview",
    { query: { ...dates, project, zone: viewerZone } },
    { smooth: true },
  );
  return (
    <>
      {overview.data && <Deadlines deadlines={overview.data.deadlines} project={project} />}
      <Panel flush>
        <Loaded query={overview}>
          {(overview) => (
            <>
              <Figures overview={overview} project={project} />
              {overview.runs > 0 && (
                <Box className={classes.charts}>
                  <Charts days={overview.days} />
                </Box>
              )}
            </>
          )}
        </Loaded>
      </Panel>
    </>
  );
}

function Figure({
  label,
  value,
  children,
}: {
  label: string;
  value: ReactNode;
  children?: ReactNode;
}) {
  return (
    <div className={classes.figure}>
      <Quiet block>{label}</Quiet>
      <Text size="xl" fw={620} lh={1.3}>
        {value}
      </Text>
      <Text component="div" size="xs" c="dimmed" truncate>
        {children}
      </Text>
    </div>
  );
}

function Figures({ overview, project }: { overview: Got<"/overview">; project?: string }) {
  const { schedules, runs, failures, success_rate: rate, cost, next } = overview;
  const failed = withQuery("/runs", {
    project,
    status: FAILURES,
    dates: "ended",
    from: isoDate(overview.from),
    to: isoDate(Date.parse(overview.until) - 1),
  });
  return (
    <div className={classes.figures}>
      <Figure label="Active schedules" value={number(schedules.active)}>
        {number(schedules.paused)} paused
        {schedules.stopped > 0 && `, ${number(schedules.stopped)} stopped`}
      </Figure>
      <Figure label="Runs" value={number(runs)} />
      <Figure label="Failures" value={number(failures)}>
        {failures > 0 && <TextLink to={failed}>See them</TextLink>}
      </Figure>
      {/* Rounded down, so that 100% means that nothing failed. */}
      <Figure
        label="Success rate"
        value={typeof rate === "number" ? `${Math.floor(rate * 1000) / 10}%` : "–"}
      />
      <Figure label="Spend" value={dollars(cost)} />
      <Figure label="Next run" value={next?.next_run ? <Relative at={next.next_run} /> : "–"}>
        {next && <TextLink to={triggerLink(next)}>{triggerTitle(next)}</TextLink>}
      </Figure>
    </div>
  );
}
