import { useState, type PointerEvent } from "react";
import { percent, range } from "@/lib/format";
import { pad, WEEKDAYS } from "@/lib/time";
import { DAY_MINUTES, dayIndex, minutesOf, period, spellMinutes, type Period } from "./shape";
import classes from "./window.module.css";

const STEP = 30;

/** The bars of one day: its own periods, and the end of an overnight period from the day before. */
function barsOf(periods: Period[], day: number) {
  return periods.flatMap((period) => {
    if (!period.active_start_time || !period.active_end_time) return [];
    const [from, until] = [minutesOf(period.active_start_time), minutesOf(period.active_end_time)];
    const [starts, ends] = [
      dayIndex(period.active_start_day) === day,
      dayIndex(period.active_end_day) === day,
    ];
    const bar = {
      from: starts ? from : 0,
      until: ends ? until : DAY_MINUTES,
      label: `${spellMinutes(from)}–${spellMinutes(until)}`,
    };
    return (starts || ends) && bar.until > bar.from ? bar : [];
  });
}

/** The regular hours. With `onAdd`, dragging along a day adds a period. */
export function WeekGrid({
  periods,
  onAdd,
}: {
  periods: Period[];
  onAdd?: (period: Period) => void;
}) {
  const [drag, setDrag] = useState<{ day: number; start: number; end: number }>();
  const minuteAt = ({ clientX, currentTarget }: PointerEvent) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    return (
      Math.round((Math.min(1, Math.max(0, (clientX - left) / width)) * DAY_MINUTES) / STEP) * STEP
    );
  };
  const edge = (pick: typeof Math.min) => spellMinutes(pick(drag!.start, drag!.end));
  const drawn =
    drag && drag.start !== drag.end ? period(drag.day, edge(Math.min), edge(Math.max)) : undefined;
  const handlers = (day: number) =>
    onAdd && {
      onPointerDown(event: PointerEvent) {
        event.currentTarget.setPointerCapture(event.pointerId);
        setDrag({ day, start: minuteAt(event), end: minuteAt(event) });
      },
      onPointerMove: (event: PointerEvent) => drag && setDrag({ ...drag, end: minuteAt(event) }),
      onPointerUp: () => drawn && onAdd(drawn),
      onLostPointerCapture: () => setDrag(undefined),
    };
  return (
    <div className={classes.week} data-editable={onAdd && ""}>
      <div className={classes.hours} aria-hidden>
        {range(8).map((index) => (
          <span key={index}>{pad(index * 3)}</span>
        ))}
      </div>
      {WEEKDAYS.map((name, day) => {
        const bars = barsOf(drawn ? [...periods, drawn] : periods, day);
        return (
          <div
            key={name}
            className={classes.day}
            role="img"
            aria-label={`${name}: ${bars.map(({ label }) => label).join(", ") || "closed"}`}
          >
            {name.slice(0, 3)}
            <div className={classes.track} {...handlers(day)}>
              {bars.map(({ from, until, label }, index) => (
                <span
                  key={index}
                  data-tone="good"
                  data-tip={label}
                  style={{
                    left: percent(from / DAY_MINUTES),
                    width: percent((until - from) / DAY_MINUTES),
                  }}
                >
                  {until - from >= 120 && label}
                </span>
              ))}
            </div>
          </div>
        );
      })}
    </div>
  );
}
