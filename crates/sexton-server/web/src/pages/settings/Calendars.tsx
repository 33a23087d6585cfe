import { Anchor } from "@mantine/core";
import { IconRefresh } from "@tabler/icons-react";
import { answer, api, named, precondition } from "@/api/client";
import { useGet } from "@/api/hooks";
import type { Item, Schemas } from "@/api/types";
import { byRelevance, calendarTitle } from "@/form/pickers";
import { count, number } from "@/lib/format";
import { endsSoon, showMoment, today } from "@/lib/time";
import { useFilters } from "@/lib/useFilters";
import { ActionButton, DeleteButton } from "@/ui/buttons";
import { ListTable } from "@/ui/DataTable";
import { ChoiceFilter, SearchFilter } from "@/ui/filters";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { Tag } from "@/ui/Status";
import { Message, Quiet } from "@/ui/text";
import { CalendarData } from "./CalendarData";
import { Closures } from "./Closures";
import { Days } from "./Days";
import { EditCalendar } from "./EditCalendar";

type Calendar = Item<"/calendars">;

const LISTED = 12;

export function Calendars() {
  const [{ search, kind, calendar }, set] = useFilters();
  const found = useGet(
    "/calendars",
    { query: { search, kind: kind as Calendar["kind"] } },
    { smooth: true },
  );
  const all = byRelevance(found.data?.items);
  const shown = all?.filter(({ kind }, index) => index < LISTED || kind === "custom");
  return (
    <>
      <Panel
        title="Calendars"
        about={
          all &&
          shown &&
          all.length > shown.length &&
          `${shown.length} of ${number(all.length)}. Search to find the others.`
        }
        flush
        actions={
          <>
            <SearchFilter label="Search calendars" />
            <ChoiceFilter
              name="kind"
              all="All kinds"
              choices={["custom", "settlement", "country", "subdivision", "exchange"]}
            />
            <EditCalendar />
          </>
        }
      >
        <ListTable
          query={{ ...found, data: shown }}
          rowKey={({ name }) => name}
          empty={<Empty title="No calendar matches" />}
          columns={[
            {
              title: "Calendar",
              kind: "main",
              cell: (one) => (
                <>
                  <Anchor component="button" ta="left" onClick={() => set({ calendar: one.name })}>
                    {calendarTitle(one)}
                  </Anchor>
                  {one.follows && <Follows {...one.follows} />}
                </>
              ),
            },
            { title: "Name in YAML", cell: ({ name }) => name },
            { title: "Covers", cell: (one) => <Covers {...one} /> },
            {
              title: "Actions",
              kind: "actions",
              cell: ({ kind, name, etag, follows, covers_until }) =>
                kind === "custom" && (
                  <>
                    {follows && <Refresh name={name} />}
                    <EditCalendar saved={{ name, etag, follows, covers_until }} />
                    <DeleteButton
                      what={name}
                      run={() =>
                        api.DELETE("/calendars/{name}", {
                          ...named(name),
                          headers: precondition(etag),
                        })
                      }
                    >
                      It cannot be deleted while a schedule or a run window lists it.
                    </DeleteButton>
                  </>
                ),
            },
          ]}
        />
      </Panel>
      <Closures />
      <CalendarData />
      {calendar && <Days name={calendar} onClose={() => set({ calendar: null })} />}
    </>
  );
}

function Covers({ kind, first_day, last_day }: Calendar) {
  if (!last_day) return kind === "custom" && "Never runs out";
  if (last_day < today()) return <Tag tone="bad">Ran out on {last_day}</Tag>;
  if (endsSoon(last_day)) return <Tag tone="warn">Runs out on {last_day}</Tag>;
  return first_day ? `${first_day.slice(0, 4)} to ${last_day.slice(0, 4)}` : `Up to ${last_day}`;
}

function Follows({ host, fetched_at, problem }: Schemas["FeedView"]) {
  return (
    <div>
      <Quiet>
        Follows {host}. Fetched {showMoment(fetched_at)}.
      </Quiet>
      {problem && (
        <div>
          <Tag tone="bad">Cannot be fetched</Tag> <Message>{problem}</Message>
        </div>
      )}
    </div>
  );
}

function Refresh({ name }: { name: string }) {
  return (
    <ActionButton
      label="Fetch now"
      icon={IconRefresh}
      look="icon"
      run={() => answer(api.POST("/calendars/{name}/refresh", named(name)))}
      done={({ total }) =>
        `Fetched ${name}. ${total ? `Runs move on ${count(total, "day")}: see the inbox.` : "No run moves."}`
      }
    />
  );
}
