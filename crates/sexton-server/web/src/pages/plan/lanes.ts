/** Arranges a plan for drawing. Every time and state in it is the server's. */

import type { Got, Schemas } from "@/api/types";

export type Plan = Got<"/plan">;
export type PlannedRun = Schemas["PlannedRun"];
export type Deadline = Schemas["DeadlineView"];

/** One workflow's part of a date. */
export interface Lane {
  workflow: string;
  runs: PlannedRun[];
  /** The run that stands for it: the latest that has been made, else the first to come. */
  run?: PlannedRun;
  deadlines: Deadline[];
  /** The one that most needs looking at. */
  deadline?: Deadline;
  upstream: Lane[];
  downstream: Lane[];
  /** Where its dependencies arrive and leave, in ms. */
  from: number;
  until: number;
}

export const isLate = ({ state }: Deadline) => state === "at_risk" || state === "missed";

/** What can still be saved comes first, and a late success needs nobody any more. */
export function urgency(deadline: Deadline | undefined, now: string) {
  if (!deadline) return 5;
  const { state, expected_end: end } = deadline;
  if (state === "missed" && end && Date.parse(end) <= Date.parse(now)) return 2;
  return { at_risk: 0, missed: 1, on_track: 3, met: 4 }[state];
}
export const needsAttention = (deadline: Deadline, now: string) => urgency(deadline, now) < 2;

/** A lane, and all that `next` leads to from it. */
export function reach(first: Lane, next: (lane: Lane) => Lane[]) {
  const found = new Set([first]);
  for (const lane of found) next(lane).forEach((other) => found.add(other));
  return [...found];
}

/** The lanes in chains of workflows that depend on each other, the most urgent chain first. */
export function chainsOf({ runs, deadlines, now }: Plan): Lane[][] {
  const lanes = new Map<string, Lane>();
  const laneOf = (workflow: string) => {
    const empty = { runs: [], deadlines: [], upstream: [], downstream: [], from: 0, until: 0 };
    if (!lanes.has(workflow)) lanes.set(workflow, { workflow, ...empty });
    return lanes.get(workflow)!;
  };
  const link = (first: Lane, then: Lane) => {
    if (first === then || then.upstream.includes(first)) return;
    then.upstream.push(first);
    first.downstream.push(then);
  };
  for (const run of runs) laneOf(run.workflow).runs.push(run);
  for (const deadline of deadlines) laneOf(deadline.workflow).deadlines.push(deadline);
  for (const { workflow, after, parent } of runs)
    for (const name of parent ? [...after, parent] : after) link(laneOf(name), laneOf(workflow));

  const rank = ({ deadline }: Lane) => urgency(deadline, now);
  const seen = new Set<Lane>();
  /** Adds a lane to a chain, below all that it waits for. */
  const place = (lane: Lane, chain: Lane[]) => {
    if (seen.has(lane)) return;
    seen.add(lane);
    lane.upstream.forEach((other) => place(other, chain));
    const made = lane.runs.filter(({ run }) => run).sort((a, b) => a.run! - b.run!);
    const run = (lane.run = made.at(-1) ?? lane.runs[0]);
    lane.deadline = lane.deadlines.toSorted((a, b) => urgency(a, now) - urgency(b, now))[0];
    const start = run?.starts_at ?? run?.scheduled_for ?? lane.deadline?.slot ?? now;
    // A run that will not be made is drawn where its way ends.
    const blockers = run?.starts_at || run?.run ? [] : lane.upstream;
    lane.from = Math.max(Date.parse(start), ...blockers.map(({ until }) => until));
    lane.until = run?.starts_at ? Date.parse(run.ends_at ?? now) : lane.from;
    chain.push(lane);
  };
  const order = new Map([...lanes.values()].map((lane, index) => [lane, index]));
  const chains: Lane[][] = [];
  for (const lane of lanes.values()) {
    if (seen.has(lane)) continue;
    const chain: Lane[] = [];
    reach(lane, ({ upstream, downstream }) => [...upstream, ...downstream])
      .sort((a, b) => order.get(a)! - order.get(b)!)
      .forEach((member) => place(member, chain));
    chains.push(chain);
  }
  return chains
    .map((chain) => ({ chain, rank: Math.min(...chain.map(rank)) }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ chain }) => chain);
}

/** The earliest and the latest instant that some lanes draw. */
export function extentOf(lanes: Lane[]) {
  let [first, last] = [Infinity, -Infinity];
  for (const { runs, deadlines, from, until } of lanes) {
    const times = [
      ...runs.flatMap((run) => [run.starts_at ?? run.scheduled_for, run.ends_at ?? []].flat()),
      ...deadlines.map(({ due }) => due),
    ].map(Date.parse);
    [first, last] = [Math.min(first, from, ...times), Math.max(last, until, ...times)];
  }
  return [first, last] as const;
}

/** Whether a run has ended in a way that a repair could mend. */
export const isBroken = (run?: PlannedRun): run is PlannedRun & { run: number } =>
  Boolean(run?.run && run.status === run.outcome && run.status !== "succeeded");
