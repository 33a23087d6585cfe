import { NumberInput } from "@mantine/core";
import { useState } from "react";
import { range } from "@/lib/format";
import { WEEKDAYS } from "@/lib/time";
import { ChipsField, TextField, type FieldProps } from "./fields";
import classes from "./form.module.css";
import { useField } from "./Form";

const UNITS = { ms: 0.001, s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 };
type Unit = keyof typeof UNITS;
const UNIT_NAMES = { ms: "ms", s: "seconds", m: "minutes", h: "hours", d: "days", w: "weeks" };

/** `1h30m` as 90 minutes. */
function inOneUnit(text = "") {
  const parts = [...text.matchAll(/(\d+)(ms|[smhdw])/g)].map(
    ([, amount, unit]) => [Number(amount), unit as Unit] as const,
  );
  const unit = parts.at(-1)?.[1];
  return (
    unit && {
      unit,
      amount: Math.round(
        parts.reduce((sum, [amount, of]) => sum + amount * UNITS[of], 0) / UNITS[unit],
      ),
    }
  );
}

export function DurationField({
  path,
  fallback,
  min = 1,
  description,
  ...props
}: FieldProps & { fallback?: string; min?: number }) {
  const { value, set, error } = useField<string>(path);
  const [own, inherited] = [inOneUnit(value), inOneUnit(fallback)];
  const [chosen, setChosen] = useState<Unit>();
  const unit = own?.unit ?? chosen ?? inherited?.unit ?? "m";
  const write = (amount: string | number | undefined, unit: Unit) => {
    setChosen(unit);
    set(amount === undefined || amount === "" ? undefined : `${amount}${unit}`);
  };
  const units = Object.entries(UNIT_NAMES).filter(([key]) => key !== "ms" || unit === "ms");
  return (
    <NumberInput
      {...props}
      allowDecimal={false}
      allowNegative={false}
      clampBehavior="none"
      error={error}
      description={
        <>
          {min} or more. {description}
        </>
      }
      placeholder={inherited ? String(inherited.amount) : "None"}
      value={own?.amount ?? ""}
      onChange={(amount) => write(amount, unit)}
      rightSectionWidth={96}
      rightSectionPointerEvents="auto"
      rightSection={
        <select
          className={classes.unit}
          aria-label={`Unit of ${props.label.toLowerCase()}`}
          value={unit}
          onChange={(event) => write(own?.amount ?? inherited?.amount, event.target.value as Unit)}
        >
          {units.map(([key, label]) => (
            <option key={key} value={key}>
              {label}
            </option>
          ))}
        </select>
      }
    />
  );
}

/** A date or a local time gets the browser's picker; an instant with an offset stays text. */
export function MomentField(props: FieldProps) {
  const { value = "" } = useField<string>(props.path);
  const fitting = value.length <= 10 ? "date" : /T[\d:]+$/.test(value) ? "datetime-local" : "text";
  const [type, setType] = useState(fitting);
  if (value && type !== "text" && type !== fitting) setType(fitting);
  return <TextField {...props} type={type} />;
}

const DAYS = Object.fromEntries(
  WEEKDAYS.map((day) => [day.slice(0, 3).toLowerCase(), day.slice(0, 3)]),
);

export function WeekdaysField(props: FieldProps & { fallback?: string[] }) {
  return <ChipsField {...props} choices={DAYS} />;
}

export function MonthDaysField({ most = 31, ...props }: FieldProps & { most?: number }) {
  const { value = [] } = useField<number[]>(props.path);
  const days = [...range(most).map((index) => index + 1), -1, ...value];
  const label = (day: number) =>
    day > 0 ? String(day) : day === -1 ? "Last" : `${-day} from the end`;
  return (
    <ChipsField
      {...props}
      numeric
      choices={Object.fromEntries(days.map((day) => [day, label(day)]))}
    />
  );
}
