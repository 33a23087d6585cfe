import type { RunDetail } from "@/api/types";
import { readAt } from "@/form/paths";
import { dollars, number, words } from "@/lib/format";
import { Panel } from "@/ui/layout";
import { Meter } from "@/ui/Meter";

const MEASURES = [
  ["cost", dollars],
  ["input_tokens", number],
  ["output_tokens", number],
] as const;

export function Usage({ run }: { run: RunDetail }) {
  const cap = (measure: string) => readAt(run.policy, ["budget", measure]) as number | undefined;
  if (!MEASURES.some(([measure]) => run[measure] || cap(measure))) return null;
  return (
    <Panel title="Usage">
      {MEASURES.map(([measure, format]) => (
        <Meter
          key={measure}
          label={words(measure)}
          used={run[measure]}
          cap={cap(measure)}
          format={format}
        />
      ))}
    </Panel>
  );
}
