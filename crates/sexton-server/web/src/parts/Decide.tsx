import { IconCheck, IconX } from "@tabler/icons-react";
import { api, byId } from "@/api/client";
import type { Run } from "@/api/types";
import { ActionButton } from "@/ui/buttons";

/** `unseen` keeps Approve disabled while the run's inputs are not on the screen yet. */
export function Decide({ run: { id, actions }, unseen }: { run: Run; unseen?: boolean }) {
  if (!actions.includes("approve")) return null;
  return (
    <>
      <ActionButton
        label="Approve"
        icon={IconCheck}
        look="small"
        disabled={unseen}
        run={() => api.POST("/runs/{id}/approve", byId(id))}
        done={`Approved run ${id}`}
      />
      <ActionButton
        label="Reject"
        icon={IconX}
        look="small"
        run={() => api.POST("/runs/{id}/reject", byId(id))}
        done={`Rejected run ${id}`}
      />
    </>
  );
}
