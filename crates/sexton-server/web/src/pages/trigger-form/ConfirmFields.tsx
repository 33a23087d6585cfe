import { Switch, TagsInput } from "@mantine/core";
import { useState } from "react";
import type { Settings } from "@/api/types";
import { useField } from "@/form/Form";
import { isMap } from "@/form/paths";

type Approvers = { by?: string[]; self?: boolean };
type Confirm = boolean | Approvers;

/** What `confirm: true` means. In a map, `self` is false by default. */
const ANYONE: Approvers = { self: true };

/** The policy's `confirm`, which is yes, no, or who may approve. */
export function ConfirmFields({ inherited }: { inherited: Settings }) {
  const { value, set, error } = useField<Confirm>("policy.confirm");
  const fallback = inherited.confirm as Confirm | undefined;
  // Switching it off and on again brings the approvers back.
  const [before, setBefore] = useState<Confirm>();
  const isOn = Boolean(value ?? fallback);
  // A trigger's `true` keeps the workflow's approvers.
  const approvers = ([value, fallback].find(isMap) as Approvers | undefined) ?? ANYONE;
  const change = (changes: Approvers) => set({ self: false, ...approvers, ...changes });
  const toggle = (on: boolean) => {
    if (!on) setBefore(value);
    set(on && (before ?? (fallback ? undefined : true)));
  };
  return (
    <>
      <Switch
        label="Each run waits for approval"
        checked={isOn}
        error={!isOn && error}
        onChange={(event) => toggle(event.target.checked)}
      />
      {isOn && (
        <>
          <TagsInput
            label="Who may answer"
            description="People, and groups as group:NAME. If it is empty, any editor or admin may."
            placeholder="Type, then Enter"
            splitChars={["\n"]}
            value={approvers.by ?? []}
            error={error}
            onChange={(by) => change({ by: by.length ? by : undefined })}
          />
          <Switch
            label="Whoever asks for a run may approve it"
            checked={approvers.self ?? false}
            onChange={(event) => change({ self: event.target.checked })}
          />
        </>
      )}
    </>
  );
}
