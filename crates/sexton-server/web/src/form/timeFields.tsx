import { TextInput } from "@mantine/core";
import { useState } from "react";
import { range } from "@/lib/format";
import { WEEKDAYS } from "@/lib/time";
import { ChipsField, TextField, type FieldProps } from "./fields";
import classes from "./form.module.css";
import { useField } from "./Form";
import { inOneUnit, readDuration, UNIT_NAMES, type Unit } from "./numbers";
import { isSame } from "./paths";

export function DurationField({
  path,
  fallback,
  min = 1,
  description,
  ...props
}: FieldProps & { fallback?: string; min?: number }) {
  const { value, set, unread, setUnread, error } = useField<string>(path);
  const [own, inherited] = [inOneUnit(value), inOneUnit(fallback)];
  // 1.5 hours stays on screen as it was typed, though its value is `90m`.
  const [typed, setTyped] = useState<{ text: string; unit: Unit }>();
  const isCurrent = typed && (unread ?? isSame(readDuration(typed.text, typed.unit), { value }));
  const [unreadText, unreadUnit] = unread?.split("\n") ?? [];
  const text = unreadText ?? (isCurrent ? typed.text : String(own?.amount ?? value ?? ""));
  const unit =
    (unreadUnit as Unit | undefined) ??
    (isCurrent ? typed.unit : (own?.unit ?? inherited?.unit ?? "m"));
  const change = (text: string, unit: Unit) => {
    const { value, problem } = readDuration(text, unit);
    setTyped({ text, unit });
    if (problem) setUnread(`${text}\n${unit}`, problem);
    else set(value);
  };
  const units = Object.entries(UNIT_NAMES).filter(([key]) => key !== "ms" || unit === "ms");
  const inheritedUnit = inherited && inherited.unit !== unit ? UNIT_NAMES[inherited.unit] : "";
  return (
    <TextInput
      {...props}
      inputMode="decimal"
      autoComplete="off"
      error={error}
      description={
        <>
          {min ? "More than 0." : "0 or more."} {description}
        </>
      }
      placeholder={inherited ? `${inherited.amount} ${inheritedUnit}`.trim() : "None"}
      value={text}
      onChange={(event) => change(event.target.value, unit)}
      rightSectionWidth={96}
      rightSectionPointerEvents="auto"
      rightSection={
        <select
          className={classes.unit}
          aria-label={`Unit of ${props.label.toLowerCase()}`}
          value={unit}
          onChange={(event) => change(text, event.target.value as Unit)}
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
