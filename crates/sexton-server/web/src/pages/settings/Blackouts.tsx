import { Checkbox } from "@mantine/core";
import { useState } from "react";
import { api, byId, precondition } from "@/api/client";
import { useList } from "@/api/hooks";
import { useCan } from "@/api/session";
import type { Item } from "@/api/types";
import { useAction } from "@/api/useAction";
import { ModeChips, Row, TextField } from "@/form/fields";
import { FormButton, useFormContext } from "@/form/Form";
import { opener } from "@/form/opener";
import { MonthDaysField, WeekdaysField } from "@/form/timeFields";
import { isoDate } from "@/lib/time";
import { DeleteButton } from "@/ui/buttons";
import { ListTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { Titled } from "@/ui/text";

type Blackout = Item<"/blackout-windows">;

export function Blackouts() {
  return (
    <Panel
      title="Blackout windows"
      about="Days on which nothing should run. They apply to schedules that list “Blackout windows” under “Do not run on”."
      flush
      actions={<Edit />}
    >
      <ListTable
        query={useList("/blackout-windows")}
        rowKey={({ id }) => id}
        empty={<Empty title="No blackout windows" />}
        columns={[
          { title: "Name", kind: "main", cell: ({ name }) => <Titled title={name} /> },
          { title: "Days", cell: ({ description }) => description },
          { title: "On", cell: (blackout) => <On blackout={blackout} /> },
          {
            title: "Actions",
            kind: "actions",
            cell: (blackout) => (
              <>
                <Edit blackout={blackout} />
                <DeleteButton
                  what={blackout.name}
                  run={() =>
                    api.DELETE("/blackout-windows/{id}", {
                      ...byId(blackout.id),
                      headers: precondition(blackout.etag),
                    })
                  }
                >
                  Schedules run on its days again.
                </DeleteButton>
              </>
            ),
          },
        ]}
      />
    </Panel>
  );
}

function On({ blackout: { id, name, enabled } }: { blackout: Blackout }) {
  const turn = useAction((enabled: boolean) =>
    api.PATCH("/blackout-windows/{id}", { ...byId(id), body: { enabled } }),
  );
  if (!useCan("editor")) return enabled ? "On" : "Off";
  return (
    <Checkbox
      aria-label={`${name} is on`}
      data-acts
      checked={enabled}
      onChange={(event) => turn.mutate(event.target.checked)}
    />
  );
}

function Edit({ blackout }: { blackout?: Blackout }) {
  const initial = blackout
    ? { ...blackout, id: undefined, description: undefined, etag: undefined }
    : { name: "", from: isoDate(), to: isoDate() };
  return (
    <FormButton
      {...opener("a blackout window", blackout?.name)}
      initial={initial}
      // Two blackout windows may have the same name.
      keepAs={`a blackout window/${blackout?.id ?? ""}`}
      etag={blackout?.etag}
      submit={(body, headers) =>
        blackout
          ? api.PATCH("/blackout-windows/{id}", { ...byId(blackout.id), headers, body })
          : api.POST("/blackout-windows", { body })
      }
    >
      <TextField path="name" label="Name" maxLength={120} required data-autofocus />
      <Rule />
    </FormButton>
  );
}

const RULES = {
  from: "Dates",
  weekdays: "Every week",
  month_days: "Every month",
  yearly: "Every year",
};
type Kind = keyof typeof RULES;

function Rule() {
  const { values, set } = useFormContext();
  const [kind, setKind] = useState(
    (Object.keys(RULES) as Kind[]).find((key) => values[key]) ?? "from",
  );
  const change = (next: Kind) => {
    const starts = {
      from: isoDate(),
      weekdays: ["fri"],
      month_days: [-1],
      yearly: { from: "12-20", to: "01-06" },
    };
    set(kind, undefined);
    set(next, starts[next]);
    set("to", next === "from" ? isoDate() : undefined);
    setKind(next);
  };
  return (
    <>
      <ModeChips label="Rule" choices={RULES} value={kind} onChange={change} />
      {kind === "from" && (
        <Row>
          <TextField path="from" label="First day" type="date" required />
          <TextField
            path="to"
            label="Last day"
            type="date"
            description="366 days at most."
            required
          />
        </Row>
      )}
      {kind === "weekdays" && <WeekdaysField path="weekdays" label="On" />}
      {kind === "month_days" && <MonthDaysField path="month_days" label="On" />}
      {kind === "yearly" && (
        <Row>
          <TextField path="yearly.from" label="First day" description="Month, then day." />
          <TextField path="yearly.to" label="Last day" description="It may be in the next year." />
        </Row>
      )}
    </>
  );
}
