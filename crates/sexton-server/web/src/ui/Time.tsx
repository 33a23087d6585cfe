import { duration, elsewhere, relative, show, showMoment, toDate } from "@/lib/time";
import { useNow } from "@/lib/useNow";
import { Quiet } from "./text";

/** A time in the viewer's zone, and in `zone` too where that differs. */
export function Time({
  at,
  zone,
  stacked,
}: {
  at?: string | null;
  zone?: string | null;
  stacked?: boolean;
}) {
  if (!at) return null;
  const other = elsewhere(at, zone);
  return (
    <>
      <time
        dateTime={at}
        data-tip={`${show(at, "fullDate")}, ${show(at, "seconds")}`}
        style={{ whiteSpace: "nowrap" }}
      >
        {showMoment(at)}
      </time>
      {other && (
        <>
          {" "}
          <Quiet block={stacked}>{stacked ? other : `(${other})`}</Quiet>
        </>
      )}
    </>
  );
}

/** With `past` it is never shown as ahead, which the page's lagging clock would otherwise do. */
export function Relative({ at, past }: { at: string; past?: boolean }) {
  const now = useNow();
  return (
    <time dateTime={at} data-tip={showMoment(at)}>
      {relative(at, past ? Math.max(now, +toDate(at)) : now)}
    </time>
  );
}

/** How long something took, or has taken so far. */
export function Duration({ from, until }: { from?: string | null; until?: string | null }) {
  if (!from) return null;
  return (
    <span style={{ whiteSpace: "nowrap" }}>
      {until ? duration(+toDate(until) - +toDate(from)) : <Elapsed from={from} />}
    </span>
  );
}

function Elapsed({ from }: { from: string }) {
  return duration(useNow(1000) - +toDate(from));
}
