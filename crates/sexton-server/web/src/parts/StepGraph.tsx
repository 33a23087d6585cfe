import { Box } from "@mantine/core";
import { useMemo } from "react";
import type { Schemas } from "@/api/types";
import { deferred } from "@/ui/deferred";
import { Titled } from "@/ui/text";
import classes from "./flow.module.css";

type Step = Schemas["GraphStep"];

export interface GraphProps {
  steps: Step[];
  states?: Schemas["StepView"][];
  selected?: string;
  onSelect?: (id: string) => void;
}

const Flow = deferred<GraphProps>(() => import("./Flow"));

/** The server renders a workflow's `outputs` in a step of its own, which nobody has written. */
export const OUTPUTS = "(outputs)";

/** Some of the steps, without their edges from the others. */
function part(steps: Step[], isFinally: boolean) {
  const own = steps.filter((step) => step.id !== OUTPUTS && Boolean(step.finally) === isFinally);
  const ids = new Set(own.map(({ id }) => id));
  return own.map((step) => ({ ...step, needs: step.needs.filter((need) => ids.has(need)) }));
}

export function StepGraph({ steps, ...props }: GraphProps) {
  const [main, last] = useMemo(() => [part(steps, false), part(steps, true)], [steps]);
  return (
    <>
      <Flow steps={main} {...props} />
      {last.length > 0 && (
        <div className={classes.finally} role="group" aria-label="Finally">
          <Box px="md" pt="xs">
            <Titled title="Finally">These run last, however the others end.</Titled>
          </Box>
          <Flow steps={last} {...props} />
        </div>
      )}
    </>
  );
}
