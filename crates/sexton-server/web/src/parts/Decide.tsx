import { IconCheck, IconX } from "@tabler/icons-react";
import { api, byId } from "@/api/client";
import { ActionButton } from "@/ui/buttons";

export function Decide({ id }: { id: number }) {
  return (
    <>
      <ActionButton
        label="Approve"
        icon={IconCheck}
        look="small"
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
