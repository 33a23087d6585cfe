import { IconTool } from "@tabler/icons-react";
import type { Run } from "@/api/types";
import { setFilters, useFilters } from "@/lib/useFilters";
import { Control, type ControlProps } from "@/ui/buttons";
import { deferred } from "@/ui/deferred";

export interface RepairProps {
  id: number;
  onClose: () => void;
  /** Gets the new run. */
  then: (run: Run) => void;
}

const RepairForm = deferred<RepairProps>(() => import("./RepairForm"), null);

/** The run is named in the URL, so that the dialog outlives the row that opened it. */
export function RepairButton({ run, look }: { run: number } & Pick<ControlProps, "look">) {
  return (
    <Control
      label="Repair…"
      role="operator"
      icon={IconTool}
      look={look}
      onClick={() => setFilters({ repair: String(run) })}
    />
  );
}

export function RepairDialog({ then }: Pick<RepairProps, "then">) {
  const [{ repair }, set] = useFilters();
  const id = Number(repair);
  return (
    id > 0 && <RepairForm key={id} id={id} onClose={() => set({ repair: null })} then={then} />
  );
}
