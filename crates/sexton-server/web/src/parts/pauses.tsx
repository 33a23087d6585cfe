import { Text } from "@mantine/core";
import { IconPlayerPause, IconPlayerPlay } from "@tabler/icons-react";
import type { Schemas } from "@/api/types";
import { TextField } from "@/form/fields";
import { FormButton } from "@/form/Form";
import { instant, showMoment } from "@/lib/time";
import { ActionButton, type ControlProps } from "@/ui/buttons";

interface Props extends Pick<ControlProps, "look"> {
  what: string;
  /** Explains, in the dialog, what the pause will do. */
  effect: string;
  paused: boolean;
  pause: (body: Schemas["PauseRequest"]) => Promise<unknown>;
  resume: () => Promise<unknown>;
}

export function PauseToggle({ what, effect, paused, pause, resume, look }: Props) {
  if (paused)
    return (
      <ActionButton
        label="Resume"
        role="operator"
        icon={IconPlayerPlay}
        look={look}
        run={resume}
        done={`Resumed ${what}`}
      />
    );
  return (
    <FormButton
      label="Pause"
      role="operator"
      icon={IconPlayerPause}
      look={look}
      title={`Pause ${what}`}
      submitLabel="Pause"
      done={`Paused ${what}`}
      initial={{ why: "", until: "" }}
      submit={({ why, until }) => pause({ why, until: instant(until) })}
    >
      <Text>{effect}</Text>
      <TextField path="why" label="Why" placeholder="Optional" maxLength={500} data-autofocus />
      <TextField
        path="until"
        label="Until"
        type="datetime-local"
        description="Leave it empty to resume by hand."
      />
    </FormButton>
  );
}

export function describePause({ by, why, since, until }: Schemas["Pause"]) {
  return `Paused by ${by} on ${showMoment(since)}${until ? `, until ${showMoment(until)}` : ""}${why ? `: ${why}` : "."}`;
}
