/** Days that are picked by their number, and the period that they are counted in. */

import { NativeSelect } from "@mantine/core";
import type { Settings } from "@/api/types";
import { ChoiceField, ListField, ModeChips, Row, TextField } from "@/form/fields";
import { useField, useFormContext } from "@/form/Form";
import { isMap } from "@/form/paths";
import { MonthDaysField } from "@/form/timeFields";
import { range } from "@/lib/format";
import { WEEKDAYS } from "@/lib/time";

const PERIODS = { week: "Week", quarter: "Quarter", year: "Year", fiscal: "Fiscal period" };
const USUAL_WEEKS = ["4-4-5", "4-5-4", "5-4-4"];
const MONTHS = range(12).map((month) =>
  new Date(2000, month).toLocaleString("en", { month: "long" }),
);
const byShortName = (names: string[]) =>
  Object.fromEntries(names.map((name) => [name.slice(0, 3).toLowerCase(), name]));

export function CountedDays() {
  const { values, set } = useFormContext();
  const key = "business_days" in values ? "business_days" : "month_days";
  const change = (next: string) => {
    set(key, undefined);
    set(next, [1]);
  };
  const plain = values.period ? "Days" : "Days of the month";
  return (
    <>
      <ModeChips
        label="Counting"
        choices={{ month_days: plain, business_days: "Business days" }}
        value={key}
        onChange={change}
      />
      {values.period ? (
        <ListField path={key} label="On" description="1 is the period’s first, and -1 its last." />
      ) : (
        <MonthDaysField path={key} label="On" most={key === "month_days" ? 31 : 23} />
      )}
    </>
  );
}

export function PeriodFields() {
  const { values, set } = useFormContext();
  const { period } = values;
  const choose = (chosen: string) =>
    set(
      "period",
      chosen === "fiscal" ? { weeks: [4, 4, 5], year_ends: "sat", last_in: "dec" } : chosen,
    );
  return (
    <>
      <Row>
        <NativeSelect
          label="In each"
          data={Object.entries(PERIODS).map(([value, label]) => ({ value, label }))}
          value={isMap(period) ? "fiscal" : (period as string)}
          onChange={(event) => choose(event.target.value)}
        />
        {isMap(period) && <Weeks />}
      </Row>
      {isMap(period) && <YearEnd period={period} />}
    </>
  );
}

function Weeks() {
  const { value = [], set, error } = useField<number[]>("period.weeks");
  const own = value.join("-");
  return (
    <NativeSelect
      label="Weeks in a quarter’s periods"
      data={[...new Set([...USUAL_WEEKS, "13", own])]}
      value={own}
      error={error}
      onChange={(event) => set(event.target.value.split("-").map(Number))}
    />
  );
}

function YearEnd({ period }: { period: Settings }) {
  const { set } = useFormContext();
  const rule = "last_in" in period ? "last_in" : "nearest";
  const change = (next: string) => {
    set(`period.${rule}`, undefined);
    set(`period.${next}`, next === "nearest" ? "12-31" : "dec");
  };
  return (
    <>
      <ModeChips
        label="The year’s last day is"
        choices={{ last_in: "The last in a month", nearest: "The nearest to a date" }}
        value={rule}
        onChange={change}
      />
      <Row>
        <ChoiceField
          path="period.year_ends"
          label="The year ends on a"
          choices={byShortName(WEEKDAYS)}
        />
        {rule === "last_in" ? (
          <ChoiceField path="period.last_in" label="The last in" choices={byShortName(MONTHS)} />
        ) : (
          <TextField path="period.nearest" label="Nearest to" placeholder="01-31, or 31 Jan" />
        )}
      </Row>
    </>
  );
}
