import { Box, SegmentedControl } from "@mantine/core";
import { useCallback, useMemo } from "react";
import { useList } from "@/api/hooks";
import type { Schemas } from "@/api/types";
import { words } from "@/lib/format";
import { triggerLink } from "@/lib/links";
import { isoDate, toDate, viewerZone } from "@/lib/time";
import { useFilters } from "@/lib/useFilters";
import { WhyDrawer } from "@/parts/Why";
import { DayStepper, FixedFilter, ProjectFilter, SearchFilter, StateFilter } from "@/ui/filters";
import { Page, Panel } from "@/ui/layout";
import { Empty, Loaded, ShowMore } from "@/ui/states";
import { Axis, Backdrop } from "./Axis";
import { Key } from "./Key";
import { Load } from "./Load";
import { Row } from "./Row";
import { spanOf, VIEWS, type Span } from "./span";
import classes from "./timeline.module.css";

export default function Timeline() {
  const [{ workflow, project, search, state, ...filters }, set] = useFilters();
  const view = VIEWS.find((view) => view === filters.view) ?? "week";
  const day = isoDate(filters.day && +toDate(filters.day) ? filters.day : undefined);
  const span = useMemo(() => spanOf(view, day), [view, day]);
  const query = {
    from: span.from,
    until: span.until,
    zone: viewerZone,
    workflow,
    project,
    search,
    state: state as Schemas["TriggerStatus"],
  };
  // On a narrow screen the axis scrolls, and starts with the present in view.
  const scrollToNow = useCallback(
    (box: HTMLDivElement | null) => {
      const now = span.share(Date.now());
      if (box && now < 1) box.scrollLeft = now * (box.scrollWidth - box.clientWidth);
    },
    [span],
  );
  const rows = useList("/timeline", { query: { ...query, limit: 30 } });
  return (
    <Page
      title="Timeline"
      about="Choose any day or slot to learn why it ran, or did not."
      actions={
        <>
          <FixedFilter name="workflow" />
          <SearchFilter label="Search by name" />
          <ProjectFilter />
          <StateFilter />
        </>
      }
    >
      <Panel title={span.title} flush actions={<Navigation span={span} day={day} />}>
        <Loaded query={rows}>
          {(items) =>
            items.length === 0 ? (
              <Empty title="No schedule to show" />
            ) : (
              <Box className={classes.scroll} ref={scrollToNow}>
                <div className={classes.chart} data-view={view}>
                  <Backdrop span={span} />
                  <Axis
                    span={span}
                    onOpen={view === "day" ? undefined : (day) => set({ view: "day", day })}
                  />
                  <Load span={span} query={query} />
                  {items.map((row) => (
                    <Row key={triggerLink(row.trigger)} row={row} span={span} />
                  ))}
                </div>
              </Box>
            )
          }
        </Loaded>
        <ShowMore query={rows} />
        <Key />
      </Panel>
      <WhyDrawer />
    </Page>
  );
}

function Navigation({ span, day }: { span: Span; day: string }) {
  const [, set] = useFilters();
  return (
    <>
      <DayStepper
        day={day}
        earlier={span.earlier}
        later={span.later}
        onChange={(day) => set({ day })}
      />
      <SegmentedControl
        size="xs"
        aria-label="Scale"
        value={span.view}
        onChange={(view) => set({ view })}
        data={VIEWS.map((value) => ({ value, label: words(value) }))}
      />
    </>
  );
}
