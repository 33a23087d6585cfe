import { Group, NumberInput } from "@mantine/core";
import { IconPlus, IconX } from "@tabler/icons-react";
import { useState } from "react";
import { api, named } from "@/api/client";
import { useGet } from "@/api/hooks";
import type { Schemas } from "@/api/types";
import { TextField } from "@/form/fields";
import { FormButton } from "@/form/Form";
import { showDate } from "@/lib/time";
import { ActionButton } from "@/ui/buttons";
import { ListTable } from "@/ui/DataTable";
import { Dialog } from "@/ui/Dialog";
import { Empty } from "@/ui/states";

export function Days({ name, onClose }: { name: string; onClose: () => void }) {
  const [year, setYear] = useState(new Date().getFullYear());
  const query = useGet("/calendars/{name}", { path: { name }, query: { year } }, { smooth: true });
  const isOwn = query.data?.kind === "custom";
  const edit = (body: Schemas["CalendarEdit"]) =>
    api.PATCH("/calendars/{name}", { ...named(name), body });
  return (
    <Dialog onClose={onClose} title={name} size="lg">
      <Group justify="space-between" align="end" mb="sm">
        <NumberInput
          label="Year"
          w={120}
          min={2000}
          max={2100}
          defaultValue={year}
          onChange={(year) => +year >= 1000 && setYear(+year)}
        />
        {isOwn && (
          <FormButton
            label="Add a day"
            icon={IconPlus}
            title={`Add a day to ${name}`}
            initial={{ date: "", name: "" }}
            submit={(day) => edit({ add: [day] })}
          >
            <TextField path="date" label="Day" type="date" required data-autofocus />
            <TextField path="name" label="Why" placeholder="Optional" maxLength={120} />
          </FormButton>
        )}
      </Group>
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
          {
            title: "Actions",
            kind: "actions",
            cell: ({ date }) =>
              isOwn && (
                <ActionButton
                  label="Remove"
                  icon={IconX}
                  look="icon"
                  run={() => edit({ remove: [date] })}
                  confirm={{
                    question: `Take ${showDate(date)} out of ${name}?`,
                    body: "Schedules and run windows follow at once.",
                  }}
                />
              ),
          },
        ]}
      />
    </Dialog>
  );
}
