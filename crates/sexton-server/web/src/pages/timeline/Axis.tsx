import { percent } from "@/lib/format";
import { isoDate, show } from "@/lib/time";
import { useNow } from "@/lib/useNow";
import type { Scale } from "./span";
import classes from "./timeline.module.css";

/** With `onOpen`, the cells are days that can be opened. */
export function Axis({ span, onOpen }: { span: Scale; onOpen?: (day: string) => void }) {
  const now = useNow();
  return (
    <div className={`${classes.row} ${classes.axis}`}>
      <div className={classes.label} />
      <div className={classes.track}>
        {span.cells.map(({ from, until, heading, label }) => {
          const shared = {
            className: classes.tick,
            style: span.cover(from, until),
            "data-now": (from <= now && now < until) || undefined,
          };
          if (!onOpen)
            return (
              <span key={from} {...shared}>
                {heading !== undefined && <small>{heading}&nbsp;</small>}
                {label}
              </span>
            );
          return (
            <button
              key={from}
              {...shared}
              data-tip={`${show(from, "date")}\nShow its hours`}
              onClick={() => onOpen(isoDate(from))}
            >
              <small>{heading}</small> {label}
            </button>
          );
        })}
      </div>
    </div>
  );
}

/** The lines that run through every row. */
export function Backdrop({ span }: { span: Scale }) {
  const now = span.share(useNow());
  return (
    <div className={classes.backdrop} aria-hidden>
      {span.cells.map(({ from, until }) => (
        <span key={from} className={classes.gridline} style={span.cover(from, until)} />
      ))}
      {now > 0 && now < 1 && <span className={classes.now} style={{ left: percent(now) }} />}
    </div>
  );
}
