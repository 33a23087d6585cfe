import { IconPencil, IconRocket } from "@tabler/icons-react";
import type { Workflow } from "@/api/types";
import { Status, Tag } from "@/ui/Status";

export function WorkflowTags({
  workflow: { version, draft_differs, pause, project_pause },
}: {
  workflow: Workflow;
}) {
  return (
    <>
      {version && (
        <Tag tone="good" icon={IconRocket}>
          Version {version}
        </Tag>
      )}
      {draft_differs && <Tag icon={IconPencil}>{version ? "Draft differs" : "Not deployed"}</Tag>}
      {(pause ?? project_pause) && <Status status="paused" />}
    </>
  );
}
