import { VisuallyHidden } from "@mantine/core";
import { percent, sentence, words } from "@/lib/format";
import { showMoment } from "@/lib/time";
import type { Scale } from "@/pages/timeline/span";
import frame from "@/pages/timeline/timeline.module.css";
import { Mark, Status } from "@/ui/Status";
import { deadlineStatus, toneOf } from "@/ui/statuses";
import { Quiet } from "@/ui/text";
import { isLate, type Deadline, type Lane, type Plan, type PlannedRun } from "./lanes";
import classes from "./plan.module.css";
import { about, clockOn, describeMargin, describeRun, hasEnded, names } from "./words";

interface Props {
  lane: Lane;
  plan: Plan;
  scale: Scale;
}

export function Row({
  lane,
  plan,
  scale,
  onOpen,
  ...marks
}: Props & { onOpen: () => void; first: boolean; critical: boolean; selected: boolean }) {
  const { workflow, runs, deadlines, deadline, upstream } = lane;
  return (
    <button
      className={`${frame.row} ${classes.lane}`}
      data-first={marks.first || undefined}
      data-critical={marks.critical || undefined}
      data-selected={marks.selected || undefined}
      onClick={onOpen}
    >
      <span className={`${frame.label} ${classes.label}`}>
        <span className={classes.name} data-tip={workflow}>
          <b>{workflow}</b> {deadline && <Status status={deadlineStatus(deadline.state)} />}
        </span>{" "}
        <Quiet>{describeRun(lane.run, plan.date)}</Quiet>
        <VisuallyHidden>
          {upstream.length > 0 && `. After ${names(upstream)}`}
          {marks.critical && ". On a critical path"}
        </VisuallyHidden>
      </span>
      <span className={frame.track} aria-hidden>
        {deadlines.map((deadline, index) => (
          <Due key={index} {...{ deadline, lane, plan, scale }} />
        ))}
        {runs.map((run, index) => (
          <Bar key={index} {...{ run, lane, plan, scale }} />
        ))}
      </span>
    </button>
  );
}

function Bar({ run, lane, plan, scale }: Props & { run: PlannedRun }) {
  const { status, outcome, starts_at, ends_at, usual_seconds } = run;
  const usual = (usual_seconds ?? 0) * 1000;
  const tip = [
    `${run.workflow}${run.run ? ` #${run.run}` : ""}: ${describeRun(run, plan.date)}`,
    starts_at && showMoment(starts_at) + (ends_at ? ` to ${clockOn(plan.date, ends_at)}` : ""),
    usual > 0 && `Usually ${about(usual)}`,
    run.message && sentence(run.message),
  ]
    .filter(Boolean)
    .join("\n");
  if (!starts_at) {
    const left = percent(scale.share(run === lane.run ? lane.from : run.scheduled_for));
    const known = status ?? outcome;
    return (
      <span className={frame.slot} style={{ left }} data-tip={tip}>
        {known ? <Mark tone={toneOf(known)} /> : <span className={classes.blocked} />}
      </span>
    );
  }
  const [from, now] = [Date.parse(starts_at), Date.parse(plan.now)];
  const until = ends_at ? Date.parse(ends_at) : Math.max(from, now);
  const part = (at: number) => percent(Math.min(1, Math.max(0, (at - from) / (until - from || 1))));
  const toCome = outcome && outcome !== "succeeded" ? toneOf(outcome) : undefined;
  // Runs vary by a fifth on an ordinary day.
  const isSlow = usual > 0 && until - from > usual * 1.25 + 1000;
  return (
    <span
      className={classes.bar}
      data-tone={status ? toneOf(status) : toCome}
      data-tip={tip}
      style={scale.cover(from, until)}
    >
      {status && (
        <span className={classes.done} style={{ width: hasEnded(run) ? "100%" : part(now) }} />
      )}
      {isSlow && <span className={classes.over} style={{ left: part(from + usual) }} />}
      {hasEnded(run) && toneOf(status!) === "bad" && <Mark tone="bad" />}
    </span>
  );
}

function Due({ deadline, lane, plan, scale }: Props & { deadline: Deadline }) {
  const { due, state, act_by, expected_end: end } = deadline;
  const status = deadlineStatus(state);
  const shared = {
    "data-tone": toneOf(status),
    "data-tip": `Deadline ${showMoment(due)}\n${words(status)}\n${describeMargin(deadline)}`,
  };
  const isOnly = lane.deadlines.length === 1;
  return (
    <>
      {isOnly && act_by && !end && (
        <span
          {...shared}
          className={classes.needed}
          data-tip={`Act by ${showMoment(act_by)}\nThe usual work needs this time`}
          style={scale.cover(act_by, due)}
        />
      )}
      {isOnly && end && isLate(deadline) && (
        <span {...shared} className={classes.overdue} style={scale.cover(due, end)} />
      )}
      <span {...shared} className={classes.due} style={{ left: percent(scale.share(due)) }}>
        {isOnly && <small>{clockOn(plan.date, due)}</small>}
      </span>
    </>
  );
}
