import { IconFileOff, IconPencil, IconRocket } from "@tabler/icons-react";
import type { Workflow } from "@/api/types";
import { Status, Tag } from "@/ui/Status";

export function WorkflowTags({
  workflow: { version, draft_differs, pause, project_pause, missing_file, unreadable },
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
      {missing_file && (
        <Tag tone="bad" icon={IconFileOff}>
          File missing
        </Tag>
      )}
      {(pause ?? project_pause) && <Status status="paused" />}
    </>
  );
}
