import { CloseButton, Group, Input, Text } from "@mantine/core";
import { notifications } from "@mantine/notifications";
import { useState } from "react";
import { api, ApiError, named } from "@/api/client";
import type { Item, Problem } from "@/api/types";
import { LongTextField, ModeChips, TextField } from "@/form/fields";
import { FormButton, useField, useFormContext } from "@/form/Form";
import { opener } from "@/form/opener";
import { ZoneField } from "@/form/pickers";
import { FileButton } from "@/ui/ImportButton";
import { Message } from "@/ui/text";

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
    if (["name", "zone", "url", "covers_until"].includes(path)) return problem;
    return { ...problem, path: "", message: line ? `Line ${line}: ${message}` : message };
  });
  throw new ApiError(error.message, error.status, problems);
}

interface Import {
  name: string;
  /** A file is sent as it is, so that the server reads it as the command line does. */
  dates?: string | File;
  url?: string;
  zone?: string;
  division?: string;
  covers_until?: string;
}

type Saved = Pick<Item<"/calendars">, "name" | "etag" | "follows" | "covers_until">;

function save({ name, dates, url, ...query }: Import, headers: Record<string, string>) {
  if (url)
    return api.PUT("/calendars/{name}/source", {
      ...named(name),
      headers,
      body: { url, ...query },
    });
  if (!dates) {
    const body = { covers_until: query.covers_until ?? "" };
    return api.PATCH("/calendars/{name}", { ...named(name), headers, body });
  }
  return api.PUT("/calendars/{name}", {
    params: { path: { name }, query },
    headers: { ...headers, "Content-Type": "text/plain" },
    body: "",
    bodySerializer: () => dates,
  });
}

export function EditCalendar({ saved }: { saved?: Saved }) {
  const initial: Import = {
    name: saved?.name ?? "",
    zone: saved?.follows?.zone ?? undefined,
    division: saved?.follows?.division ?? undefined,
    covers_until: saved?.covers_until ?? undefined,
  };
  return (
    <FormButton
      {...opener("a calendar", saved?.name)}
      initial={initial}
      etag={saved?.etag ?? null}
      submit={(values, headers) => save(values, headers).catch(placeErrors)}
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
      <Source saved={saved} />
      <TextField
        path="covers_until"
        label="Covers until"
        placeholder="The end of its last date’s year"
        description="A date, or “forever”. Past that, schedules that list it skip their slots."
      />
    </FormButton>
  );
}

function Source({ saved }: { saved?: Saved }) {
  const { problems, set, values } = useFormContext();
  const [source, setSource] = useState(saved?.follows ? "url" : "dates");
  const hasDivisions = problems.some(({ code }) => code === "unknown_division");
  const [asked, setAsked] = useState(Boolean(values.division));
  if (hasDivisions && !asked) setAsked(true);
  const choose = (next: string) => {
    set(source, undefined);
    setSource(next);
  };
  return (
    <>
      <ModeChips
        label="Its days come from"
        choices={{ dates: "A list", url: "A published calendar" }}
        value={source}
        onChange={choose}
      />
      {source === "dates" ? (
        <Dates replaces={Boolean(saved)} />
      ) : (
        <TextField
          path="url"
          label="Address"
          secret
          required={!saved}
          placeholder={
            saved?.follows ? `Leave it empty to keep that of ${saved.follows.host}` : "https://"
          }
          description="It is fetched now, and then daily."
        />
      )}
      {(!saved || Boolean(values[source])) && (
        <>
          <ZoneField
            path="zone"
            placeholder="The file’s own, or else UTC"
            description="Only for times in UTC, which fall on different days in different zones."
          />
          {asked && (
            <TextField path="division" label="Division" description="Which list to take." />
          )}
        </>
      )}
    </>
  );
}

function Dates({ replaces }: { replaces: boolean }) {
  const { value, set } = useField<string | File>("dates");
  const replacing = replaces ? " Any that you give replace all that it has now." : "";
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
          required={!replaces}
          description={`One a line, a table from a spreadsheet, or an .ics file.${replacing}`}
        />
      )}
      <div>
        <FileButton onFile={set} />
      </div>
    </>
  );
}
