import { Anchor, NumberInput } from "@mantine/core";
import { notifications } from "@mantine/notifications";
import { useState } from "react";
import { api, ApiError, named, yaml } from "@/api/client";
import { get, useGet } from "@/api/hooks";
import type { Item, Problem } from "@/api/types";
import { LongTextField, TextField } from "@/form/fields";
import { FormButton, useFormContext } from "@/form/Form";
import { byRelevance, calendarTitle } from "@/form/pickers";
import { number } from "@/lib/format";
import { showDate, viewerZone } from "@/lib/time";
import { useFilters } from "@/lib/useFilters";
import { DeleteButton } from "@/ui/buttons";
import { ListTable } from "@/ui/DataTable";
import { ChoiceFilter, SearchFilter } from "@/ui/filters";
import { ImportButton } from "@/ui/ImportButton";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { Message } from "@/ui/text";
import { Closures } from "./Closures";
import { opener, refuseTaken } from "./shared";
import { Dialog } from "@/ui/Dialog";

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
              choices={["custom", "country", "subdivision", "exchange"]}
            />
            <Edit />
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
                <Anchor component="button" ta="left" onClick={() => set({ calendar: one.name })}>
                  {calendarTitle(one)}
                </Anchor>
              ),
            },
            { title: "Name in YAML", cell: ({ name }) => name },
            {
              title: "Years",
              kind: "minor",
              cell: ({ first_day, last_day }) =>
                first_day && `${first_day.slice(0, 4)} to ${last_day?.slice(0, 4)}`,
            },
            {
              title: "Actions",
              kind: "actions",
              cell: ({ kind, name }) =>
                kind === "custom" && (
                  <>
                    <Edit name={name} />
                    <DeleteButton
                      what={name}
                      run={() => api.DELETE("/calendars/{name}", named(name))}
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
      {calendar && <Days name={calendar} onClose={() => set({ calendar: null })} />}
    </>
  );
}

function Days({ name, onClose }: { name: string; onClose: () => void }) {
  const [year, setYear] = useState(new Date().getFullYear());
  const query = useGet("/calendars/{name}", { path: { name }, query: { year } }, { smooth: true });
  return (
    <Dialog onClose={onClose} title={name} size="lg">
      <NumberInput
        label="Year"
        w={120}
        mb="sm"
        min={2000}
        max={2100}
        defaultValue={year}
        onChange={(year) => +year >= 1000 && setYear(+year)}
      />
      <ListTable
        query={{ ...query, data: query.data?.days }}
        rowKey={({ date, name }) => date + name}
        empty={<Empty title="No days in that year" />}
        columns={[
          { title: "Day", cell: ({ date }) => showDate(date) },
          {
            title: "Why",
            cell: ({ name, closes_at }) => (closes_at ? `${name}: closes at ${closes_at}` : name),
          },
        ]}
      />
    </Dialog>
  );
}

/** Lists the lines that an import left out, until it is closed: one of them may have been a day. */
function showWarnings(warnings: Problem[] = []) {
  if (warnings.length === 0) return;
  notifications.show({
    color: "yellow",
    autoClose: false,
    title: "Check the import",
    message: warnings.map(({ line, message }, index) => (
      <div key={index}>
        Line {line}: <Message>{message}</Message>
      </div>
    )),
    styles: { description: { maxHeight: "40vh", overflowY: "auto" } },
  });
}

/** Shows an error about divisions at the Division field, without its advice for the command line. */
function moveToDivisionField(error: unknown): never {
  if (!(error instanceof ApiError)) throw error;
  const problems = error.problems.map((problem) =>
    problem.code === "unknown_division"
      ? { ...problem, path: "division", message: problem.message.replace(/, as with `--.*/, "") }
      : problem,
  );
  throw new ApiError(error.message, error.status, problems);
}

function Edit({ name: saved }: { name?: string }) {
  return (
    <FormButton
      {...opener("a calendar", saved)}
      initial={{ name: saved ?? "", dates: "", division: "" }}
      submit={async ({ name, dates, division }) => {
        if (!saved)
          refuseTaken(await get("/calendars"), (other) => other.name === name.toLowerCase());
        return api
          .PUT("/calendars/{name}", {
            params: {
              path: { name },
              query: { zone: viewerZone, division: division || undefined },
            },
            ...yaml(dates),
          })
          .catch(moveToDivisionField);
      }}
      then={({ data }) => showWarnings(data?.warnings)}
    >
      {!saved && (
        <TextField
          path="name"
          label="Name"
          placeholder="company_holidays"
          required
          data-autofocus
        />
      )}
      <Dates replaces={Boolean(saved)} />
    </FormButton>
  );
}

function Dates({ replaces }: { replaces: boolean }) {
  const { set, problems } = useFormContext();
  const hasDivisions = problems.some(({ code }) => code === "unknown_division");
  const [asked, setAsked] = useState(false);
  if (hasDivisions && !asked) setAsked(true);
  return (
    <>
      <LongTextField
        path="dates"
        label="Dates"
        placeholder={"2027-12-24 Christmas Eve\n2027-07-05..2027-07-30 Summer break"}
        required
        description={`One a line, a table from a spreadsheet, or an .ics file.${replaces ? " They replace all that it has now." : ""}`}
      />
      <div>
        <ImportButton onText={(text) => set("dates", text)} />
      </div>
      {asked && <TextField path="division" label="Division" description="Which list to take." />}
    </>
  );
}
