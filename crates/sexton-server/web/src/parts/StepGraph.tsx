import { lazy, Suspense } from "react";
import type { Schemas } from "@/api/types";
import { Loading } from "@/ui/states";

export interface GraphProps {
  steps: Schemas["GraphStep"][];
  states?: Schemas["StepView"][];
  selected?: string;
  onSelect?: (id: string) => void;
}

const Flow = lazy(() => import("./Flow"));

export function StepGraph(props: GraphProps) {
  return (
    <Suspense fallback={<Loading />}>
      <Flow {...props} />
    </Suspense>
  );
}
