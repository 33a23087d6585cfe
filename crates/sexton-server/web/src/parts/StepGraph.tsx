import type { Schemas } from "@/api/types";
import { deferred } from "@/ui/deferred";

export interface GraphProps {
  steps: Schemas["GraphStep"][];
  states?: Schemas["StepView"][];
  selected?: string;
  onSelect?: (id: string) => void;
}

export const StepGraph = deferred<GraphProps>(() => import("./Flow"));
