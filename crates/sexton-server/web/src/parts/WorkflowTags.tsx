import { IconFileOff, IconLock, IconPencil, IconRocket } from "@tabler/icons-react";
import type { Workflow } from "@/api/types";
import { Status, Tag } from "@/ui/Status";

export function WorkflowTags({
  workflow: { version, draft_differs, pause, project_pause, missing_file, unreadable, confined },
}: {
  workflow: Workflow;
}) {
  if (unreadable) return <Tag tone="bad">Cannot be read</Tag>;
  return (
    <>
      {version && (
        <Tag tone="good" icon={IconRocket}>
          Version {version}
        </Tag>
      )}
      {draft_differs && <Tag icon={IconPencil}>{version ? "Draft differs" : "Not deployed"}</Tag>}
      {confined && (
        <span data-tip="No admin saved it, so its commands reach only their run’s folder and what the project has been given.">
          <Tag icon={IconLock}>Confined</Tag>
        </span>
      )}
      {missing_file && (
        <Tag tone="bad" icon={IconFileOff}>
          File missing
        </Tag>
      )}
      {(pause ?? project_pause) && <Status status="paused" />}
    </>
  );
}
