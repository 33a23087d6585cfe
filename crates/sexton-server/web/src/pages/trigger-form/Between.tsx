import { TextInput } from "@mantine/core";
import type { ReactNode } from "react";
import { Row } from "@/form/fields";
import { useField, useFormContext } from "@/form/Form";
import { WeekdaysField } from "@/form/timeFields";

const EVERY_DAY = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

/** The hours and the days that an interval keeps to. `children` is the interval's own field. */
export function Between({ children }: { children: ReactNode }) {
  const form = useFormContext();
  const { value = "", set, error } = useField<string>("between");
  const change = (text: string) => {
    set(text || undefined);
    if (!text) form.set("days", undefined);
  };
  return (
    <>
      <Row>
        {children}
        <TextInput
          label="Between"
          placeholder="Around the clock"
          description="Such as 09:00-17:00, both included."
          value={value}
          error={error}
          onChange={(event) => change(event.target.value)}
        />
      </Row>
      {value && <WeekdaysField path="days" label="On" fallback={EVERY_DAY} />}
    </>
  );
}
