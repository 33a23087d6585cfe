import { useState } from "react";
import type { Settings } from "@/api/types";
import { ModeChips, NumberField, Row, TextField } from "@/form/fields";
import { useField, useFormContext } from "@/form/Form";
import { isWithin } from "@/form/paths";
import { CalendarsField, TargetsField } from "@/form/pickers";
import { DurationField } from "@/form/timeFields";
import { SettingFacts } from "@/parts/SettingFacts";

const PATH = "policy.deadline";

function modeOf(deadline?: string | Settings) {
  if (!deadline) return "none";
  if (typeof deadline === "string") return "at";
  return "within" in deadline ? "within" : "business_days" in deadline ? "business" : "at";
}

/** A trigger's deadline replaces the workflow's as a whole. */
export function DeadlineFields({ inherited }: { inherited: Settings }) {
  const { value, set, error } = useField<string | Settings>(PATH);
  const { problems, shown } = useFormContext();
  const isAtField = shown.some(
    (field) => field.startsWith(`${PATH}.`) && problems.some(({ path }) => isWithin(path, field)),
  );
  const [mode, setMode] = useState<ReturnType<typeof modeOf>>(modeOf(value));
  const choose = (mode: ReturnType<typeof modeOf>) => {
    const { at = "06:00", notify } = typeof value === "string" ? { at: value } : (value ?? {});
    const starts = { at: { at }, business: { at, business_days: 1 }, within: { within: "1h" } };
    setMode(mode);
    set(mode === "none" ? undefined : { ...starts[mode], notify });
  };
  return (
    <>
      <ModeChips
        label="Each run must have succeeded"
        choices={{
          none: inherited.deadline ? "As the workflow says" : "At any time",
          at: "By a time of day",
          business: "By a later business day",
          within: "Soon after its slot",
        }}
        value={mode}
        onChange={choose}
        error={typeof value !== "string" && !isAtField && error}
      />
      {mode === "none" && Boolean(inherited.deadline) && (
        <SettingFacts settings={{ deadline: inherited.deadline }} />
      )}
      {typeof value === "string" ? (
        // A copy of a trigger in YAML may have the short form.
        <TextField path={PATH} label="Time" onFocus={() => choose("at")} />
      ) : (
        mode !== "none" && <Due mode={mode} />
      )}
    </>
  );
}

function Due({ mode }: { mode: string }) {
  return (
    <>
      <Row>
        {mode === "within" ? (
          <DurationField path={`${PATH}.within`} label="Within" />
        ) : (
          <TextField path={`${PATH}.at`} label="Time" type="time" required />
        )}
        {mode === "at" && (
          <NumberField path={`${PATH}.days`} label="Days after the run’s date" placeholder="0" />
        )}
        {mode === "business" && (
          <NumberField path={`${PATH}.business_days`} label="Business days after the run’s date" />
        )}
      </Row>
      {mode === "business" && (
        <CalendarsField path={`${PATH}.skip_on`} label="Days that are not business days" />
      )}
      <TargetsField
        path={`${PATH}.notify`}
        label="Deadline alert"
        description="Told when it is at risk or missed. A deadline stops nothing."
      />
    </>
  );
}
