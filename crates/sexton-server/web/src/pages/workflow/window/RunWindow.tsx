import { Group, Text } from "@mantine/core";
import { IconLock, IconPencil, IconPlus } from "@tabler/icons-react";
import { useState } from "react";
import { api, named, precondition } from "@/api/client";
import { useGet } from "@/api/hooks";
import { useHasUnsaved } from "@/form/unsaved";
import { ProblemList } from "@/form/Form";
import { count } from "@/lib/format";
import { showDate } from "@/lib/time";
import { LiftWindow, WindowTag } from "@/parts/holds";
import { ActionButton, Control, DeleteButton } from "@/ui/buttons";
import { Facts, Panel } from "@/ui/layout";
import { Loaded } from "@/ui/states";
import { Tag } from "@/ui/Status";
import { Message } from "@/ui/text";
import type { Props } from "../Workflow";
import { asText, type Special } from "./shape";
import { WeekGrid } from "./WeekGrid";
import { keptWindow, WindowForm } from "./WindowForm";

export function RunWindow({ workflow }: Props) {
  const { name, held_runs } = workflow;
  const [editing, setEditing] = useState(useHasUnsaved(keptWindow(name)));
  const query = useGet("/workflows/{name}/run-window", named(name).params);
  const saved = query.data?.run_window && asText(query.data.run_window);
  const actions = !editing && query.data && (
    <>
      <Control
        label={saved ? "Edit" : "Add a run window"}
        icon={saved ? IconPencil : IconPlus}
        look="small"
        onClick={() => setEditing(true)}
      />
      {saved && (
        <DeleteButton
          what="the run window"
          run={() =>
            api.DELETE("/workflows/{name}/run-window", {
              ...named(name),
              headers: precondition(query.data.etag),
            })
          }
        >
          Runs may then start at any time, and those that it holds start now.
        </DeleteButton>
      )}
    </>
  );
  return (
    <Panel
      title="Run window"
      about="When its runs may start, however they were triggered."
      actions={actions}
    >
      <Loaded query={query}>
        {(state) => {
          if (editing)
            return (
              <WindowForm
                workflow={workflow}
                saved={saved}
                etag={state.etag}
                onClose={() => setEditing(false)}
              />
            );
          if (!saved)
            return <Text c="dimmed">It has none, so its runs may start at any time.</Text>;
          return (
            <>
              <Group gap="xs">
                <WindowTag state={state} />
                <Text flex="1 1 16rem">
                  <Message>{state.why_closed ?? ""}</Message>
                  {held_runs > 0 && (
                    <>
                      {" "}
                      <Tag tone="held">{count(held_runs, "run")} held</Tag>
                    </>
                  )}
                </Text>
                {!state.open_now && !state.lift && <LiftWindow workflow={name} />}
                {state.lift && (
                  <ActionButton
                    label="Close it again"
                    role="operator"
                    icon={IconLock}
                    look="small"
                    done="The window is closed again"
                    run={() => api.DELETE("/workflows/{name}/run-window/lift", named(name))}
                  />
                )}
              </Group>
              <ProblemList tone="warn" problems={state.warnings} />
              <WeekGrid periods={saved.regular_hours} />
              <Facts
                facts={{
                  "Time zone": saved.time_zone,
                  "Closed on": saved.closed_on?.join(", "),
                  "Special dates":
                    saved.special_hours.length > 0 &&
                    saved.special_hours.map((special, index) => (
                      <div key={index}>{describe(special)}</div>
                    )),
                }}
              />
            </>
          );
        }}
      </Loaded>
    </Panel>
  );
}

function describe(special: Special) {
  const { label, start_date, end_date, recurrence, active, active_start_time, active_end_time } =
    special;
  const days =
    recurrence ?? [start_date, end_date].flatMap((day) => (day ? showDate(day) : [])).join(" to ");
  return `${label ? `${label}: ` : ""}${days}, ${active ? `open ${active_start_time}–${active_end_time === "00:00" ? "24:00" : active_end_time}` : "closed"}`;
}
