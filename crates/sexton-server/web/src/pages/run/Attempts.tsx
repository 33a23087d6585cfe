import { Text } from "@mantine/core";
import { Fragment } from "react";
import type { RunDetail } from "@/api/types";
import { percent, words } from "@/lib/format";
import { duration, show } from "@/lib/time";
import { useNow } from "@/lib/useNow";
import { OUTPUTS } from "@/parts/StepGraph";
import { Mark } from "@/ui/Status";
import { toneOf } from "@/ui/statuses";
import { Quiet } from "@/ui/text";
import classes from "./run.module.css";

/** Every execution of every step, on the run's own time axis. */
export function Attempts({ run }: { run: RunDetail }) {
  const now = useNow(run.ended ? 3_600_000 : 500);
  // Steps that a rerun kept from the earlier run did not execute here, so they get no bar.
  const executions = run.executions
    .filter(({ step, execution }) => execution > 0 && step !== OUTPUTS)
    .map((execution) => {
      const from = Date.parse(execution.started_at);
      return {
        ...execution,
        from,
        until: execution.ended_at ? Date.parse(execution.ended_at) : Math.max(now, from),
      };
    });
  const last = new Set(run.graph.filter((step) => step.finally).map(({ id }) => id));
  const first = Math.min(...executions.map(({ from }) => from));
  const length = Math.max(1, ...executions.map(({ until }) => until - first));
  return (
    <div className={classes.attempts} role="group" aria-label="Timeline of attempts">
      {executions.map(({ step, execution, attempt, status, from, until, message }) => (
        <Fragment key={`${step} ${execution}`}>
          <Text truncate pl={2}>
            <Mark tone={toneOf(status)} />
            &ensp;{step}{" "}
            <Quiet>{last.has(step) ? "finally" : run.attempts > 1 && `attempt ${attempt}`}</Quiet>
          </Text>
          <div
            className={classes.track}
            data-tip={[
              `${step}: ${words(status)}`,
              `${show(from, "seconds")} to ${show(until, "seconds")}`,
              message,
            ]
              .join("\n")
              .trim()}
          >
            <span
              role="img"
              aria-label={words(status)}
              data-tone={toneOf(status)}
              style={{
                marginLeft: `min(${percent((from - first) / length)}, 100% - 4px)`,
                width: percent((until - from) / length),
              }}
            />
          </div>
          <Text ta="right" size="xs" c="dimmed">
            {duration(until - from)}
          </Text>
        </Fragment>
      ))}
    </div>
  );
}
