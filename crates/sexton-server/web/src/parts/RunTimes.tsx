import { Button } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import type { Trigger } from "@/api/types";
import { DataTable } from "@/ui/DataTable";
import { Dialog } from "@/ui/Dialog";
import { Status } from "@/ui/Status";
import { Time } from "@/ui/Time";
import { TriggerPause, triggerTitle } from "./triggerControls";
import { TriggerStatus } from "./TriggerStatus";

export function RunTimes({ trigger }: { trigger: Trigger }) {
  return (
    <DataTable
      rows={trigger.run_times}
      rowKey={({ time }) => time}
      columns={[
        { title: "Run time", cell: ({ time }) => <b>{time.replace(/:00$/, "")}</b> },
        { title: "State", cell: ({ state }) => <TriggerStatus trigger={trigger} state={state} /> },
        {
          title: "Last outcome",
          cell: ({ last_outcome }) => last_outcome && <Status status={last_outcome} />,
        },
        {
          title: "Next run",
          cell: ({ next_run }) => <Time at={next_run} zone={trigger.timezone} stacked />,
        },
        // While the whole schedule is paused or stopped, resuming one time would start nothing.
        !trigger.pause &&
          !trigger.message && {
            title: "Actions",
            kind: "actions",
            cell: (runTime) => <TriggerPause trigger={trigger} runTime={runTime} look="icon" />,
          },
      ]}
    />
  );
}

export function RunTimesChip({ trigger }: { trigger: Trigger }) {
  const [opened, { open, close }] = useDisclosure();
  if (trigger.run_times.length === 0) return null;
  const paused = trigger.run_times.filter(({ pause }) => pause).length;
  return (
    <>
      <Button variant="default" size="compact-xs" radius="xl" onClick={open}>
        {trigger.run_times.length} run times{paused > 0 && `, ${paused} paused`}
      </Button>
      {opened && (
        <Dialog onClose={close} size="xl" title={`Run times of ${triggerTitle(trigger)}`}>
          <RunTimes trigger={trigger} />
        </Dialog>
      )}
    </>
  );
}
