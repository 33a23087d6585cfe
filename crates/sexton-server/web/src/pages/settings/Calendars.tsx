import { Anchor, CloseButton, Group, Input, NumberInput, Text } from "@mantine/core";
import { notifications } from "@mantine/notifications";
import { useState } from "react";
import { api, ApiError, named, precondition } from "@/api/client";
import { useGet } from "@/api/hooks";
import type { Item, Problem } from "@/api/types";
import { LongTextField, TextField } from "@/form/fields";
import { FormButton, useField, useFormContext } from "@/form/Form";
import { opener } from "@/form/opener";
import { byRelevance, calendarTitle, ZoneField } from "@/form/pickers";
import { number } from "@/lib/format";
import { showDate } from "@/lib/time";
import { useFilters } from "@/lib/useFilters";
import { DeleteButton } from "@/ui/buttons";
import { ListTable } from "@/ui/DataTable";
import { ChoiceFilter, SearchFilter } from "@/ui/filters";
import { FileButton } from "@/ui/ImportButton";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { Message } from "@/ui/text";
import { Closures } from "./Closures";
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
              cell: ({ kind, name, etag }) =>
                kind === "custom" && (
                  <>
                    <Edit name={name} etag={etag} />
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

/** Lists the lines that an import left out. The notice stays until closed, as one may be a date. */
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

/** Puts an import's errors at their fields. An error in the dates gets its line. */
function placeErrors(error: unknown): never {
  if (!(error instanceof ApiError)) throw error;
  const problems = error.problems.map((problem) => {
    const { code, path, line, message } = problem;
    if (code === "unknown_division") return { ...problem, path: "division" };
    if (["name", "zone"].includes(path)) return problem;
    return { ...problem, path: "", message: line ? `Line ${line}: ${message}` : message };
  });
  throw new ApiError(error.message, error.status, problems);
}

interface Import {
  name: string;
  /** A file is sent as it is, so that the server reads it as the command line does. */
  dates?: string | File;
  zone?: string;
  division?: string;
}

function Edit({ name: saved, etag }: { name?: string; etag?: string | null }) {
  const initial: Import = { name: saved ?? "" };
  return (
    <FormButton
      {...opener("a calendar", saved)}
      initial={initial}
      etag={etag ?? null}
      submit={({ name, dates, ...query }, headers) =>
        api
          .PUT("/calendars/{name}", {
            params: { path: { name }, query },
            headers: { ...headers, "Content-Type": "text/plain" },
            body: "",
            bodySerializer: () => dates,
          })
          .catch(placeErrors)
      }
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
  const { problems } = useFormContext();
  const { value, set } = useField<string | File>("dates");
  const hasDivisions = problems.some(({ code }) => code === "unknown_division");
  const [asked, setAsked] = useState(false);
  if (hasDivisions && !asked) setAsked(true);
  const replacing = replaces ? " They replace all that it has now." : "";
  return (
    <>
      {value instanceof File ? (
        <Input.Wrapper label="Dates" labelElement="div" description={`From a file.${replacing}`}>
          <Group gap="xs" wrap="nowrap">
            <Text style={{ overflowWrap: "anywhere" }}>{value.name}</Text>
            <CloseButton aria-label="Remove the file" onClick={() => set(undefined)} />
          </Group>
        </Input.Wrapper>
      ) : (
        <LongTextField
          path="dates"
          label="Dates"
          placeholder={"2027-12-24 Christmas Eve\n2027-07-05..2027-07-30 Summer break"}
          required
          description={`One a line, a table from a spreadsheet, or an .ics file.${replacing}`}
        />
      )}
      <div>
        <FileButton onFile={set} />
      </div>
      <ZoneField
        path="zone"
        placeholder="The file’s own, or else UTC"
        description="Only for times in UTC, which fall on different days in different zones."
      />
      {asked && <TextField path="division" label="Division" description="Which list to take." />}
    </>
  );
}
