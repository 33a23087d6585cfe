import { Fieldset, Group, Stack, Switch } from "@mantine/core";
import { IconPlus, IconTrash } from "@tabler/icons-react";
import { Row, TextField } from "@/form/fields";
import { useFormContext } from "@/form/Form";
import { today } from "@/lib/time";
import { Control } from "@/ui/buttons";
import type { Special } from "./shape";

export function SpecialDates() {
  const { values, set } = useFormContext();
  const entries = values.special_hours as Special[];
  const now = today(values.time_zone as string);
  const change = (entries: Special[]) => set("special_hours", entries);
  return (
    <>
      {entries.map((entry, index) => (
        <Entry
          key={index}
          path={`special_hours[${index}]`}
          entry={entry}
          onRemove={() => change(entries.toSpliced(index, 1))}
        />
      ))}
      <Group gap="xs">
        <Control
          look="small"
          icon={IconPlus}
          label="Add dates"
          onClick={() => change([...entries, { start_date: now, active: false }])}
        />
        <Control
          look="small"
          icon={IconPlus}
          label="Add a recurring day"
          onClick={() =>
            change([
              ...entries,
              { recurrence: "FREQ=MONTHLY;BYDAY=1SA", recurrence_start: now, active: false },
            ])
          }
        />
      </Group>
    </>
  );
}

function Entry({ path, entry, onRemove }: { path: string; entry: Special; onRemove: () => void }) {
  const { set } = useFormContext();
  const open = (active: boolean) =>
    set(path, {
      ...entry,
      active,
      active_start_time: active ? "09:00" : undefined,
      active_end_time: active ? "17:00" : undefined,
    });
  const field = (key: keyof Special, label: string, type = "text") => (
    <TextField size="xs" path={`${path}.${key}`} label={label} type={type} />
  );
  return (
    <Fieldset p="sm" aria-label={entry.label ?? "Special dates"}>
      <Stack gap="xs">
        <Row>
          {field("label", "Label")}
          {(entry.recurrence ?? entry.recurrence_start) ? (
            <>
              {field("recurrence", "Rule (RFC 5545)")}
              {field("recurrence_start", "Counted from", "date")}
            </>
          ) : (
            <>
              {field("start_date", "First day", "date")}
              {field("end_date", "Last day, if another", "date")}
            </>
          )}
        </Row>
        {entry.active && (
          <Row>
            {field("active_start_time", "Opens", "time")}
            {field("active_end_time", "Closes, by midnight", "time")}
          </Row>
        )}
        <Group justify="space-between">
          <Switch
            label="Open, with hours of its own"
            checked={entry.active}
            onChange={(event) => open(event.target.checked)}
          />
          <Control look="icon" icon={IconTrash} label="Remove this entry" onClick={onRemove} />
        </Group>
      </Stack>
    </Fieldset>
  );
}
