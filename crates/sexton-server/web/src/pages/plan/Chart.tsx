import { useState, type ReactNode } from "react";
import { Axis, Backdrop } from "@/pages/timeline/Axis";
import { scaleAround, type Scale } from "@/pages/timeline/span";
import frame from "@/pages/timeline/timeline.module.css";
import { ShowMore } from "@/ui/states";
import { Legend } from "@/ui/Status";
import { deadlineStatus, toneOf, type Tone } from "@/ui/statuses";
import { extentOf, isLate, type Deadline, type Lane, type Plan } from "./lanes";
import classes from "./plan.module.css";
import { Row } from "./Row";

const LANES_AT_ONCE = 60;

interface Props {
  plan: Plan;
  chains: Lane[][];
  selected?: Lane;
  onOpen: (workflow: string) => void;
}

export function Chart({ plan, chains, selected, onOpen }: Props) {
  const [most, setMost] = useState(LANES_AT_ONCE);
  const all = chains.flat();
  const lanes = all.slice(0, most);
  const firsts = new Set(chains.map(([first]) => first));
  const scale = scaleAround(...extentOf(lanes));
  const paths = selected?.deadlines.length
    ? selected.deadlines
    : lanes.flatMap(({ deadlines }) => deadlines);
  const critical = new Set(paths.flatMap(({ critical_path: path }) => (path[1] ? path : [])));
  return (
    <>
      <div className={`${frame.chart} ${classes.chart}`}>
        <Backdrop span={scale} />
        <div className={classes.axis}>
          <Axis span={scale} />
        </div>
        <div className={classes.lanes}>
          <Links lanes={lanes} paths={paths} scale={scale} />
          {lanes.map((lane) => (
            <Row
              key={lane.workflow}
              {...{ lane, plan, scale }}
              first={firsts.has(lane)}
              critical={critical.has(lane.workflow)}
              selected={lane === selected}
              onOpen={() => onOpen(lane.workflow)}
            />
          ))}
        </div>
      </div>
      <ShowMore
        query={{
          hasNextPage: all.length > most,
          fetchNextPage: () => setMost(most + LANES_AT_ONCE),
        }}
      />
      <Key />
    </>
  );
}

/** A line from each run to those that wait for it. A lane is 10 units high. */
function Links({ lanes, paths, scale }: { lanes: Lane[]; paths: Deadline[]; scale: Scale }) {
  const pair = (...ends: string[]) => ends.sort().join("\n");
  const critical = new Map<string, Tone | undefined>();
  for (const deadline of paths) {
    const { critical_path: path, state } = deadline;
    const tone = isLate(deadline) ? toneOf(deadlineStatus(state)) : undefined;
    path.slice(1).forEach((name, index) => {
      const key = pair(path[index]!, name);
      critical.set(key, critical.get(key) ?? tone);
    });
  }
  // Links share stretches, so the most urgent is drawn last.
  const rank = (key: string) => (critical.get(key) ? 2 : critical.has(key) ? 1 : 0);
  const rows = new Map(lanes.map((lane, index) => [lane, index * 10 + 5]));
  const x = (at: number) => scale.share(at) * 1000;
  const links = lanes.flatMap((lane) =>
    lane.upstream
      .filter((first) => rows.has(first))
      .map((first) => ({ first, lane, key: pair(first.workflow, lane.workflow) })),
  );
  return (
    <svg
      className={classes.links}
      viewBox={`0 0 1000 ${lanes.length * 10}`}
      preserveAspectRatio="none"
      aria-hidden
    >
      {links
        .sort((a, b) => rank(a.key) - rank(b.key))
        .map(({ first, lane, key }, index) => {
          // A child starts in the middle of its parent.
          const isChild = lane.run?.parent === first.workflow;
          const leaves = x(isChild ? lane.from : first.until);
          return (
            <path
              key={index}
              d={`M${leaves} ${rows.get(first)}V${rows.get(lane)}H${x(lane.from)}`}
              data-critical={critical.has(key) || undefined}
              data-tone={critical.get(key)}
            />
          );
        })}
    </svg>
  );
}

function Key() {
  const bar = (tone?: Tone, done = "100%", more?: ReactNode) => (
    <span className={classes.bar} data-tone={tone}>
      {tone && <span className={classes.done} style={{ width: done }} />}
      {more}
    </span>
  );
  return (
    <div className={`${frame.key} ${classes.key}`}>
      <Legend
        entries={[
          ["Succeeded", bar("good")],
          ["Failed", bar("bad")],
          ["Running", bar("live", "50%")],
          ["Expected", bar()],
          ["Longer than usual", bar(undefined, "0", <span className={classes.over} />)],
          ["Cannot start", <span className={classes.blocked} />],
          ["Deadline", <span className={classes.due} data-tone="idle" />],
          ["Work left", <span className={classes.needed} data-tone="warn" />],
          ["Waits for", <span className={classes.link} />],
          ["Critical path", <span className={classes.link} data-critical />],
        ]}
      />
    </div>
  );
}
