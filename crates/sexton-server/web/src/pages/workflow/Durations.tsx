import "@mantine/charts/styles.layer.css";

import { LineChart } from "@mantine/charts";
import { Stack } from "@mantine/core";
import { named } from "@/api/client";
import { useGet } from "@/api/hooks";
import type { Schemas } from "@/api/types";
import { count, words } from "@/lib/format";
import { runLink } from "@/lib/links";
import { duration, show, showMoment } from "@/lib/time";
import { useFilters } from "@/lib/useFilters";
import { OUTPUTS } from "@/parts/StepGraph";
import { DataTable } from "@/ui/DataTable";
import { ChoiceFilter } from "@/ui/filters";
import { Panel } from "@/ui/layout";
import { Empty, Loaded } from "@/ui/states";
import { Legend, Mark } from "@/ui/Status";
import { toneOf } from "@/ui/statuses";
import { TextLink } from "@/ui/text";
import type { Props } from "./Workflow";

type Timed = Schemas["RunDuration"];

/** The slowest steps are drawn, each in a colour and a dash of its own. */
const STEP_LINES = [
  { color: "var(--live)", strokeDasharray: "6 3" },
  { color: "var(--warn)", strokeDasharray: "2 3" },
  { color: "var(--held)", strokeDasharray: "10 3 2 3" },
  { color: "var(--idle)", strokeDasharray: "12 5" },
];
const TICK_GAPS = [0.01, 0.05, 0.2, 1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 21_600];

const secondsOf = ({ steps }: Timed, step: string) =>
  Object.hasOwn(steps, step) ? steps[step] : undefined;
const seconds = (value: number) => (value ? duration(value * 1000) : "0");

export default function Durations({ workflow: { name } }: Props) {
  const [{ runs }] = useFilters();
  const query = useGet(
    "/workflows/{name}/durations",
    { ...named(name).params, query: { runs: Number(runs) || undefined } },
    { smooth: true },
  );
  return (
    <Panel
      title="Durations"
      about="The table counts only successes."
      flush
      actions={
        <ChoiceFilter
          name="runs"
          all="Latest 60 runs"
          choices={["200", "500"]}
          label={(choice) => `Latest ${choice} runs`}
        />
      }
    >
      <Loaded query={query}>
        {({ runs }) =>
          runs.length ? <Figures runs={runs} /> : <Empty title="No run has ended yet" />
        }
      </Loaded>
    </Panel>
  );
}

function summarize(name: string, runs: Timed[], length: (run: Timed) => number | undefined) {
  const timed = runs.flatMap((run) => {
    const value = length(run);
    return value === undefined ? [] : { id: run.id, value };
  });
  const sorted = timed.toSorted((a, b) => a.value - b.value);
  const [latest, median, longest] = [timed.at(-1), sorted[sorted.length >> 1], sorted.at(-1)];
  return latest && median && longest ? [{ name, latest, median: median.value, longest }] : [];
}

function Figures({ runs }: { runs: Timed[] }) {
  const steps = [...new Set(runs.flatMap(({ steps }) => Object.keys(steps)))]
    .filter((step) => step !== OUTPUTS)
    .flatMap((step) => summarize(step, runs, (run) => secondsOf(run, step)))
    .sort((a, b) => b.median - a.median);
  const whole = summarize("The whole run", runs, (run) =>
    run.status === "succeeded" ? run.seconds : undefined,
  );
  const drawn = steps.length > 1 ? steps.slice(0, STEP_LINES.length) : [];
  const series = [
    { name: "run", label: "The whole run", color: "var(--accent)", strokeDasharray: undefined },
    ...drawn.map(({ name }, index) => ({
      name: `step${index}`,
      label: name,
      ...STEP_LINES[index]!,
    })),
  ];
  const data = runs.map((run, position) => ({
    position,
    run: run.seconds,
    ...Object.fromEntries(drawn.map(({ name }, index) => [`step${index}`, secondsOf(run, name)])),
  }));
  const longest = Math.max(...runs.map((run) => run.seconds));
  const gap = TICK_GAPS.find((gap) => gap * 4 >= longest) ?? Math.ceil(longest / 86_400) * 21_600;
  const isOneDay = runs[0]!.date === runs.at(-1)!.date;
  const linked = ({ id, value }: { id: number; value: number }) => (
    <TextLink to={runLink(id)}>{seconds(value)}</TextLink>
  );
  return (
    <>
      <Stack
        px="md"
        pb="sm"
        gap="xs"
        role="figure"
        aria-label={`Durations of ${count(runs.length, "run")}`}
      >
        <LineChart
          h={240}
          data={data}
          dataKey="position"
          series={series}
          curveType="linear"
          tickLine="none"
          strokeDasharray="0"
          gridColor="var(--line)"
          textColor="var(--quiet)"
          valueFormatter={seconds}
          lineChartProps={{ margin: { top: 10, right: 16, bottom: 0, left: 0 } }}
          yAxisProps={{
            width: 72,
            domain: [0, gap * 4],
            ticks: [0, 1, 2, 3, 4].map((index) => index * gap),
          }}
          xAxisProps={{
            minTickGap: 28,
            tickFormatter: (position: number) => {
              const run = runs[position];
              return !run ? "" : isOneDay ? show(run.started_at, "clock") : show(run.date, "day");
            },
          }}
          tooltipProps={{
            labelFormatter: (position) => {
              const run = runs[Number(position)];
              return run && `#${run.id}, ${showMoment(run.started_at)}: ${words(run.status)}`;
            },
          }}
          lineProps={({ name }) => ({
            dot:
              name === "run" &&
              (({ cx, cy, index }: { cx?: number; cy?: number; index: number }) => {
                const tone = toneOf(runs[index]?.status ?? "succeeded");
                const r = tone === "good" ? 2.5 : 5;
                return <circle key={index} {...{ cx, cy, r }} fill={`var(--${tone})`} />;
              }),
          })}
        />
        <Legend
          entries={[
            ...series.map(({ label, color, strokeDasharray }): [string, React.ReactNode] => [
              label,
              <svg width={24} height={2} aria-hidden>
                <path
                  d="M0 1H24"
                  stroke={color}
                  strokeWidth={2}
                  strokeDasharray={strokeDasharray}
                />
              </svg>,
            ]),
            ["A run that succeeded", <Mark tone="good" />],
            [
              "One that failed",
              <svg width={10} height={10} aria-hidden>
                <circle cx={5} cy={5} r={5} fill="var(--bad)" />
              </svg>,
            ],
          ]}
        />
      </Stack>
      <DataTable
        rows={[...whole, ...steps]}
        rowKey={({ name }) => name}
        columns={[
          { title: "Step", cell: ({ name }) => name },
          { title: "Median", kind: "total", cell: ({ median }) => seconds(median) },
          { title: "Latest", kind: "number", cell: ({ latest }) => linked(latest) },
          { title: "Longest", kind: "number", cell: ({ longest }) => linked(longest) },
        ]}
      />
    </>
  );
}
