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
  label?: string;
  pause: (body: Schemas["PauseRequest"]) => Promise<unknown>;
  resume: () => Promise<unknown>;
}

export function PauseToggle({ what, effect, paused, pause, resume, look, label = "Pause" }: Props) {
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
      label={label}
      role="operator"
      icon={IconPlayerPause}
      look={look}
      title={`Pause ${what}`}
      submitLabel="Pause"
      done={(isBooked: boolean) => (isBooked ? `Booked a pause of ${what}` : `Paused ${what}`)}
      initial={{ why: "", from: "", until: "" }}
      submit={async ({ why, from, until }) => {
        await pause({ why, from: instant(from), until: instant(until) });
        return new Date(from) > new Date();
      }}
    >
      <Text>{effect}</Text>
      <TextField path="why" label="Why" placeholder="Optional" maxLength={500} data-autofocus />
      <TextField
        path="from"
        label="From"
        type="datetime-local"
        description="Leave it empty to pause now."
      />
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

export function describeBooking({ by, why, since, until }: Schemas["Pause"]) {
  const end = until ? showMoment(until) : "it is resumed";
  return `from ${showMoment(since)} until ${end}, by ${by}${why ? `: ${why}` : "."}`;
}

export function CancelBooking({ run }: { run: () => Promise<unknown> }) {
  return (
    <ActionButton
      label="Cancel the pause"
      role="operator"
      look="small"
      run={run}
      done="Canceled the pause"
    />
  );
}
