import type { Item } from "@/api/types";
import { count, percent, sentence, words } from "@/lib/format";
import { elsewhere, show, showMoment } from "@/lib/time";
import { Mark } from "@/ui/Status";
import { toneOf, type Tone } from "@/ui/statuses";
import { SLOTS } from "./Key";
import type { Span } from "./span";
import classes from "./timeline.module.css";

type Row = Item<"/timeline">;
type Slot = Row["marks"][number];

const nameOf = ({ kind, status }: Slot) =>
  status ? words(status) : kind === "run" ? "Run" : SLOTS[kind];

function describe(slot: Slot, zone?: string | null) {
  const { at, until, shifted_from, shifted_to, note } = slot;
  const other = elsewhere(at, zone);
  const lines = [
    nameOf(slot) + (slot.count > 1 ? `: ${count(slot.count, "slot")}` : ""),
    (slot.cause === "backfill" || slot.cause === "rerun") && words(slot.cause),
    showMoment(at) +
      (other ? ` (${other})` : "") +
      (until && slot.count > 1 ? ` to ${show(until, "clock")}` : ""),
    shifted_to && `Moves to ${showMoment(shifted_to)}`,
    shifted_from && `Stands for ${showMoment(shifted_from)}`,
    note && sentence(note),
  ];
  return lines.filter(Boolean).join("\n");
}

/** Whether a mark counts the runs of a bucket, as a busy row's do. */
const isRunBucket = ({ kind, run_id }: Slot) => kind === "run" && !run_id;
const isOrdinary = ({ status }: Slot) => status === "succeeded";

/**
 * The data attributes from which `Row` builds the question for a click on this mark. Without any,
 * the click asks about the whole day.
 */
function question(slot: Slot, all: Slot[], bucketed: boolean) {
  if (!isRunBucket(slot)) return slot.count === 1 && !bucketed ? { "data-at": slot.at } : {};
  // The marks of one bucket cover each other, so the top one stands for them all.
  const alike = all.filter(
    (other) => other.at === slot.at && isOrdinary(other) === isOrdinary(slot),
  );
  const statuses = alike.flatMap(({ status }) => status ?? []).join();
  return { "data-at": slot.at, "data-until": slot.until, "data-statuses": statuses };
}

const middleOf = (slot: Slot, span: Span) =>
  isRunBucket(slot) ? (span.share(slot.at) + span.share(slot.until!)) / 2 : span.share(slot.at);

/** The stacking order of overlapping marks: the most urgent tone is on top. */
const RANKS: Tone[] = ["good", "idle", "live", "held", "warn", "bad"];
const rank = ({ kind, status }: Slot) =>
  status ? RANKS.indexOf(toneOf(status)) + 1 : kind === "upcoming" ? 0 : 2;
/** More marks than this in a row would overlap, so the ordinary ones become thin ticks. */
const CROWD = 40;

export function Marks({ row: { marks, bucketed, trigger }, span }: { row: Row; span: Span }) {
  const crowded = bucketed || marks.length > CROWD;
  return marks.map((slot, index) => {
    const { kind, status, at, until } = slot;
    const tone = status ? toneOf(status) : undefined;
    const shared = {
      "data-tip": describe(slot, trigger.timezone),
      ...question(slot, marks, bucketed),
      "data-kind": kind,
    };
    if (crowded && (tone === "good" || kind === "upcoming")) {
      return (
        <span
          key={index}
          {...shared}
          className={classes.strip}
          data-tone={tone}
          style={span.cover(at, bucketed && until ? until : at)}
        />
      );
    }
    const middle = bucketed && until ? (span.share(at) + span.share(until)) / 2 : span.share(at);
    return (
      <span
        key={index}
        {...shared}
        className={classes.slot}
        data-raised={crowded || undefined}
        style={{ left: percent(middle), zIndex: rank(slot) }}
      >
        {tone ? <Mark tone={tone} /> : <span className={classes.sign} data-kind={kind} />}
      </span>
    );
  });
}

/** The runs of backfills and reruns, in a lane of their own above the slots that they repeat. */
export function Replays({ row: { replays, trigger }, span }: { row: Row; span: Span }) {
  return replays.map((slot, index) => (
    <span
      key={index}
      {...question(slot, replays, false)}
      className={classes.replay}
      data-kind="replay"
      data-tip={describe(slot, trigger.timezone)}
      style={{ left: percent(middleOf(slot, span)), zIndex: rank(slot) }}
    >
      <Mark tone={toneOf(slot.status!)} />
    </span>
  ));
}

/** An arc from each shifted slot to where it runs. */
export function Shifts({ marks, span }: { marks: Slot[]; span: Span }) {
  const arcs = marks.flatMap(({ at, shifted_to }) => {
    if (!shifted_to) return [];
    const [from, to] = [span.share(at), span.share(shifted_to)].map((share) => share * 1000) as [
      number,
      number,
    ];
    return `M${from} 5Q${(from + to) / 2} 12 ${to} 5`;
  });
  if (arcs.length === 0) return null;
  return (
    <svg className={classes.shifts} viewBox="0 0 1000 10" preserveAspectRatio="none" aria-hidden>
      <path d={arcs.join("")} />
    </svg>
  );
}
