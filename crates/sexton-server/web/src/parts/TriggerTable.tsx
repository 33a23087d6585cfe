import { Box } from "@mantine/core";
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { ListQuery } from "@/api/hooks";
import { useCan } from "@/api/session";
import type { Trigger } from "@/api/types";
import { sentence } from "@/lib/format";
import { triggerLink } from "@/lib/links";
import { ListTable } from "@/ui/DataTable";
import { Outcomes } from "@/ui/Status";
import { Quiet, Titled } from "@/ui/text";
import { Time } from "@/ui/Time";
import { describePause } from "./pauses";
import { RunTimesChip } from "./RunTimes";
import { TriggerControls, triggerTitle } from "./triggerControls";
import { TriggerStatus } from "./TriggerStatus";

function Name({ trigger }: { trigger: Trigger }) {
  const about = [
    trigger.name ? trigger.workflow : trigger.id,
    trigger.project,
    trigger.attached ? "attached" : "in YAML",
  ];
  return (
    <Box miw="min(15rem, 16vw)">
      <Titled title={triggerTitle(trigger)} to={triggerLink(trigger)}>
        {about.join(" · ")}
      </Titled>
    </Box>
  );
}

function When({ trigger }: { trigger: Trigger }) {
  return (
    <Box maw="26rem">
      {trigger.description} <RunTimesChip trigger={trigger} />
      <Quiet block>{trigger.model}</Quiet>
    </Box>
  );
}

/** A stopped trigger's status links to its page, which says at the top how to restart it. */
function State({ trigger }: { trigger: Trigger }) {
  const status = <TriggerStatus trigger={trigger} />;
  const why = trigger.message ?? (trigger.state === "active" && trigger.obstacle?.message);
  if (why)
    return (
      <Link href={triggerLink(trigger)} data-tip={sentence(why).replaceAll("`", "")}>
        {status}
      </Link>
    );
  return <span data-tip={trigger.pause && describePause(trigger.pause)}>{status}</span>;
}

export function TriggerTable({
  query,
  empty,
}: {
  query: ListQuery<"/triggers">;
  empty: ReactNode;
}) {
  return (
    <ListTable
      query={query}
      empty={empty}
      rowKey={triggerLink}
      projectOf={({ project }) => project}
      columns={[
        { title: "Name", kind: "main", cell: (trigger) => <Name trigger={trigger} /> },
        { title: "When", kind: "main", cell: (trigger) => <When trigger={trigger} /> },
        { title: "State", cell: (trigger) => <State trigger={trigger} /> },
        { title: "Latest runs", cell: ({ outcomes }) => <Outcomes outcomes={outcomes} /> },
        {
          title: "Next run",
          cell: ({ next_run, timezone }) => <Time at={next_run} zone={timezone} stacked />,
        },
        useCan("operator") && {
          title: "Actions",
          kind: "actions",
          cell: (trigger) => <TriggerControls trigger={trigger} look="icon" />,
        },
      ]}
    />
  );
}
