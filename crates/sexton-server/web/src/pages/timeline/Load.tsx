import { useQuery } from "@tanstack/react-query";
import { get } from "@/api/hooks";
import type { Params } from "@/api/types";
import { count, number, percent } from "@/lib/format";
import { show, showMoment } from "@/lib/time";
import { Titled } from "@/ui/text";
import type { Span } from "./span";
import classes from "./timeline.module.css";

type Query = Params<"/timeline/load">["query"];

const MAX_SCHEDULES = 10_000;

/** Adds up the pages of the load. `next` stays set if some schedules were not counted. */
async function addUp(query: Query, signal: AbortSignal) {
  const load = await get("/timeline/load", { query }, signal);
  while (load.next && load.schedules < MAX_SCHEDULES) {
    const page = await get("/timeline/load", { query: { ...query, cursor: load.next } }, signal);
    for (const key of ["runs", "upcoming"] as const)
      load[key] = load[key].map((sum, index) => sum + page[key][index]!);
    load.schedules += page.schedules;
    load.next = page.next;
  }
  return load;
}

/** The runs of all selected schedules together, which shows pile-ups and quiet hours. */
export function Load({ span, query }: { span: Span; query: Query }) {
  const { data: load, error } = useQuery({
    queryKey: ["/timeline/load", query],
    queryFn: ({ signal }) => addUp(query, signal),
  });
  const bars = (load?.runs ?? []).map((runs, index) => {
    const upcoming = load!.upcoming[index]!;
    return {
      from: load!.buckets[index]!,
      until: load!.buckets[index + 1]!,
      total: runs + upcoming,
      upcoming: upcoming > runs,
    };
  });
  const most = Math.max(0, ...bars.map(({ total }) => total));
  const busiest = bars.find(({ total }) => total === most && most > 0);
  const about = busiest
    ? `Busiest: ${show(busiest.from, "date")}, ${show(busiest.from, "clock")}`
    : load
      ? "Nothing is due"
      : (error?.message ?? "Counting…");
  return (
    <div className={`${classes.row} ${classes.load}`}>
      <div className={classes.label}>
        <Titled title={load?.next ? `The first ${number(load.schedules)}` : "All together"}>
          {about}
        </Titled>
      </div>
      <div className={classes.track} role="img" aria-label={`Runs over time. ${about}`}>
        {bars.map(({ from, until, total, upcoming }) => (
          <span
            key={from}
            className={classes.bucket}
            style={span.cover(from, until)}
            data-tip={`${total ? count(total, "run") : "Quiet"}\n${showMoment(from)} to ${show(until, "clock")}`}
          >
            {total > 0 && (
              <span
                data-upcoming={upcoming || undefined}
                style={{ height: percent(total / most) }}
              />
            )}
          </span>
        ))}
      </div>
    </div>
  );
}
