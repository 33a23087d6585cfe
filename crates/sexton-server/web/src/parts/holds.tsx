/** What holds a workflow's runs, and the controls that release them. */

import { IconBolt } from "@tabler/icons-react";
import { use } from "react";
import { api, named } from "@/api/client";
import { Scope } from "@/api/session";
import type { Schemas } from "@/api/types";
import { showMoment } from "@/lib/time";
import { ActionButton, type ControlProps } from "@/ui/buttons";
import { Tag } from "@/ui/Status";
import { CancelBooking, PauseToggle } from "./pauses";

type Props = Pick<ControlProps, "look"> & { name: string; paused: boolean };

export function WorkflowPause({ name, ...props }: Props) {
  return (
    <PauseToggle
      {...props}
      what={name}
      effect="Its runs are still made, and wait until it is resumed. Those in progress finish."
      pause={(body) => api.POST("/workflows/{name}/pause", { ...named(name), body })}
      resume={() => api.POST("/workflows/{name}/resume", named(name))}
    />
  );
}

export function ProjectPause({ name, ...props }: Props) {
  return (
    <Scope value={name}>
      <PauseToggle
        {...props}
        what={`the project ${name}`}
        effect="The runs of all its workflows wait until it is resumed. Those in progress finish."
        pause={(body) => api.POST("/projects/{name}/pause", { ...named(name), body })}
        resume={() => api.POST("/projects/{name}/resume", named(name))}
      />
    </Scope>
  );
}

export function InstallationPause(props: Omit<Props, "name">) {
  return (
    <Scope value={null}>
      <PauseToggle
        {...props}
        label="Pause all"
        what="the whole installation"
        effect="The runs of every project wait until it is resumed, those of new projects too. Runs in progress finish."
        pause={(body) => api.POST("/pause", { body })}
        resume={() => api.POST("/resume")}
      />
    </Scope>
  );
}

/** `name` is that of the workflow or the project that the pause is booked for. */
export function CancelBooked({ booked, name }: { booked: Schemas["PauseView"]; name: string }) {
  const { scope, since } = booked;
  const query = { from: since };
  const within = use(Scope);
  return (
    <Scope value={scope === "installation" ? null : within}>
      <CancelBooking
        run={() =>
          scope === "installation"
            ? api.POST("/resume", { params: { query } })
            : api.POST(`/${scope}s/{name}/resume`, { params: { path: { name }, query } })
        }
      />
    </Scope>
  );
}

export function LiftWindow({ workflow }: { workflow: string }) {
  return (
    <ActionButton
      label="Run now"
      role="operator"
      icon={IconBolt}
      look="small"
      done="The window is lifted"
      confirm={{
        question: `Run ${workflow} outside its window?`,
        body: "Every held run starts, and so does every new one, until the window next opens or is edited.",
      }}
      run={() => api.POST("/runs/unpause", { body: { pause_resource: "run_window", workflow } })}
    />
  );
}

export function WindowTag({ state }: { state: Schemas["WindowState"] }) {
  if (state.open_now)
    return (
      <Tag tone="good">
        Active now{state.next_close && `, until ${showMoment(state.next_close)}`}
      </Tag>
    );
  if (state.lift) return <Tag tone="warn">Lifted by {state.lift.by}</Tag>;
  return (
    <Tag tone="held">
      {state.next_open ? `Opens ${showMoment(state.next_open)}` : "Does not open again"}
    </Tag>
  );
}
