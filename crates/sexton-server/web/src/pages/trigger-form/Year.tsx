import { Group, Title } from "@mantine/core";
import type { Posted } from "@/api/types";
import { count, range } from "@/lib/format";
import { addDays, monthStart, show, toDate, weekdayOf } from "@/lib/time";
import { Legend } from "@/ui/Status";
import { Quiet } from "@/ui/text";
import classes from "./trigger-form.module.css";

type Day = Posted<"/preview/trigger">["days"][number];

const LOOKS = {
  runs: "Runs",
  shifted_in: "Shifted here",
  shifted_away: "Shifted away",
  skipped: "Skipped",
} as const;

function lookOf(day?: Day) {
  if (day?.runs) return day.shifted_in ? "shifted_in" : "runs";
  return day?.shifted_away ? "shifted_away" : day?.skipped ? "skipped" : undefined;
}

/** The coming twelve months, with what happens on each day. */
export function Year({ days, noun, today }: { days: Day[]; noun: string; today: string }) {
  const byDate = new Map(days.map((day) => [day.date, day]));
  const total = (key: "runs" | "skipped" | "shifted_away") =>
    days.reduce((sum, day) => sum + day[key], 0);
  const summary = [
    count(total("runs"), noun),
    total("shifted_away") && `${total("shifted_away")} shifted`,
    total("skipped") && `${total("skipped")} skipped`,
  ]
    .filter(Boolean)
    .join(", ");
  return (
    <>
      <Group justify="space-between" mt={4}>
        <Title order={3}>The year ahead</Title>
        <Quiet>{summary}</Quiet>
      </Group>
      <div
        className={classes.year}
        role="img"
        aria-label={`A calendar of the year ahead: ${summary}`}
      >
        {range(12).map((index) => (
          <Month key={index} first={monthStart(today, index)} today={today} byDate={byDate} />
        ))}
      </div>
      <Legend
        entries={Object.entries(LOOKS).map(([look, label]) => [
          label,
          <span className={classes.day} data-look={look} style={{ width: 11 }} />,
        ])}
      />
    </>
  );
}

function Month({
  first,
  today,
  byDate,
}: {
  first: string;
  today: string;
  byDate: Map<string, Day>;
}) {
  const length = toDate(addDays(monthStart(first, 1), -1)).getDate();
  return (
    <div>
      <Quiet block>
        {show(first, "month")} {first.endsWith("-01-01") && first.slice(0, 4)}
      </Quiet>
      <div className={classes.month}>
        {range(length).map((index) => {
          const date = addDays(first, index);
          const day = byDate.get(date);
          const tip = [
            show(date, "fullDate"),
            date >= today && (day?.runs ? count(day.runs, "run") : "No run"),
            day?.note,
          ];
          return (
            <span
              key={date}
              className={classes.day}
              style={{ gridColumn: weekdayOf(date) + 1 }}
              data-date={date}
              data-look={lookOf(day) ?? (date < today ? "past" : undefined)}
              data-tip={tip.filter(Boolean).join("\n")}
            />
          );
        })}
      </div>
    </div>
  );
}
