import "@mantine/charts/styles.layer.css";

import { BarChart, type BarChartProps } from "@mantine/charts";
import { Group, Stack, Title } from "@mantine/core";
import type { ReactNode } from "react";
import type { Got } from "@/api/types";
import { compact, dollars, number, words } from "@/lib/format";
import { show } from "@/lib/time";
import { Legend, Mark } from "@/ui/Status";
import { RUN_STATUSES, toneOf } from "@/ui/statuses";

function Chart({
  title,
  legend,
  ...chart
}: Omit<BarChartProps, "dataKey"> & { title: string; legend?: ReactNode }) {
  return (
    <Stack gap="sm" justify="space-between" role="figure" aria-label={title}>
      <Group justify="space-between" gap="xs">
        <Title order={2} fz="sm">
          {title}
        </Title>
        {legend}
      </Group>
      <BarChart
        h={132}
        dataKey="day"
        type="stacked"
        tickLine="none"
        strokeDasharray="0"
        gridColor="var(--line)"
        textColor="var(--quiet)"
        maxBarWidth={28}
        barChartProps={{ margin: { top: 10, right: 0, bottom: 0, left: 0 } }}
        xAxisProps={{ minTickGap: 28 }}
        {...chart}
      />
    </Stack>
  );
}

export default function Charts({ days }: Pick<Got<"/overview">, "days">) {
  const data = days.map(({ date, cost, outcomes }) => ({
    ...outcomes,
    cost,
    day: show(date, "day"),
  }));
  const seen = RUN_STATUSES.filter((status) => days.some(({ outcomes }) => outcomes[status]));
  // Statuses that share a colour share a line of the legend.
  const tones = [...new Set(seen.map(toneOf))].map((tone): [string, ReactNode] => {
    const statuses = seen.filter((status) => toneOf(status) === tone);
    const names = statuses.map(words);
    return [
      names.slice(0, 2).join(", ") + (names.length > 2 ? ", …" : ""),
      <Mark tone={tone} tip={names.join(", ")} />,
    ];
  });
  return (
    <>
      <Chart
        title="Runs each day"
        data={data}
        legend={<Legend entries={tones} />}
        valueFormatter={number}
        yAxisProps={{ width: 40, tickCount: 3, allowDecimals: false, tickFormatter: compact }}
        series={seen.map((status) => ({
          name: status,
          label: words(status),
          color: `var(--${toneOf(status)})`,
        }))}
      />
      <Chart
        title="Spend each day"
        data={data}
        valueFormatter={dollars}
        yAxisProps={{ width: 52, tickCount: 3 }}
        series={[{ name: "cost", label: "Spend", color: "var(--accent)" }]}
      />
    </>
  );
}
