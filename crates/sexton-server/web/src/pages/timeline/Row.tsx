import { memo, type MouseEvent } from "react";
import type { Item } from "@/api/types";
import { triggerLink } from "@/lib/links";
import { dateIn, showMoment, toDate } from "@/lib/time";
import { triggerTitle } from "@/parts/triggerControls";
import { TriggerStatus } from "@/parts/TriggerStatus";
import { askWhy } from "@/parts/Why";
import { Quiet, TextLink } from "@/ui/text";
import { BANDS } from "./Key";
import { Marks, Replays, Shifts } from "./Marks";
import type { Span } from "./span";
import classes from "./timeline.module.css";

const CAPTIONED = ["holiday", "blackout", "paused", "run_times_paused", "backfill"];

/** Bands that start together share one caption, on the first of them. */
function captionOf(bands: Item<"/timeline">["bands"], index: number) {
  const band = bands[index]!;
  const together = bands.filter(({ kind, from }) => from === band.from && CAPTIONED.includes(kind));
  return together[0] === band && together.map(({ name }) => name).join(", ");
}

export const Row = memo(function Row({ row, span }: { row: Item<"/timeline">; span: Span }) {
  const { trigger, bands, marks } = row;
  const title = triggerTitle(trigger);

  // A click on a mark asks about its slots, and a click elsewhere about the schedule's own day at
  // that point. The keyboard asks about today.
  const ask = ({ target, currentTarget, clientX, detail }: MouseEvent) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    const [start, end] = [+toDate(span.from), +toDate(span.until)];
    const pointed = detail === 0 ? Date.now() : start + ((clientX - left) / width) * (end - start);
    const day = dateIn(Math.min(end - 1, Math.max(start, pointed)), trigger.timezone);
    const mark = (target as Element).closest<HTMLElement>("[data-at]")?.dataset;
    askWhy({ ...trigger, at: day, ...mark });
  };

  return (
    <div className={classes.row}>
      <div className={classes.label} data-tip={`${title}\n${trigger.description}`}>
        <div>
          <TextLink to={triggerLink(trigger)} strong>
            {title}
          </TextLink>
        </div>
        {trigger.state === "active" && !trigger.obstacle ? (
          <Quiet block>{trigger.description}</Quiet>
        ) : (
          <div>
            <TriggerStatus trigger={trigger} />
          </div>
        )}
      </div>
      <button className={classes.track} aria-label={`Why did ${title} run, or not?`} onClick={ask}>
        {bands.map(({ kind, from, until, name }, index) => (
          <span
            key={index}
            className={classes.band}
            data-kind={kind}
            style={span.cover(from, until)}
            data-tip={`${name || BANDS[kind]}\n${showMoment(from)} to ${showMoment(until)}`}
          >
            <small aria-hidden>{captionOf(bands, index)}</small>
          </span>
        ))}
        <Shifts marks={marks} span={span} />
        <Marks row={row} span={span} />
        <Replays row={row} span={span} />
      </button>
    </div>
  );
});
