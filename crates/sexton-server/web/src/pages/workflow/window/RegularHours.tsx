import { CloseButton, Group, Input, Stack, Text } from "@mantine/core";
import { IconPlus } from "@tabler/icons-react";
import { useField } from "@/form/Form";
import { TimeInput } from "@/form/timeFields";
import { WEEKDAYS } from "@/lib/time";
import { Control } from "@/ui/buttons";
import { Quiet } from "@/ui/text";
import { dayIndex, minutesOf, period, spellMinutes, type Period } from "./shape";
import { WeekGrid } from "./WeekGrid";

export function RegularHours() {
  const { value: periods = [], set, error } = useField<Period[]>("regular_hours");
  return (
    <>
      <WeekGrid periods={periods} onAdd={(added) => set([...periods, added])} />
      <Quiet>
        Drag along a day to add a period, or type its times below. An end before the start is on the
        next day.
      </Quiet>
      <Stack gap={4}>
        {WEEKDAYS.map((name, day) => (
          <Group key={name} gap="xs" mih={30}>
            <Text w="2rem">{name.slice(0, 3)}</Text>
            {periods.map(
              (own, index) =>
                dayIndex(own.active_start_day) === day && (
                  <Times
                    key={index}
                    name={name}
                    own={own}
                    onChange={(from, until) => set(periods.with(index, period(day, from, until)))}
                    onRemove={() => set(periods.toSpliced(index, 1))}
                  />
                ),
            )}
            <Control
              look="icon"
              icon={IconPlus}
              label={`Add a period on ${name}`}
              onClick={() => set([...periods, period(day, 9 * 60, 17 * 60)])}
            />
          </Group>
        ))}
      </Stack>
      {error && <Input.Error>{error}</Input.Error>}
    </>
  );
}

function Times({
  name,
  own,
  onChange,
  onRemove,
}: {
  name: string;
  own: Period;
  onChange: (from: number, until: number) => void;
  onRemove: () => void;
}) {
  const [from, until] = [minutesOf(own.active_start_time), minutesOf(own.active_end_time)];
  const field = (label: string, minutes: number, change: (minutes: number) => void) => (
    <TimeInput
      size="xs"
      aria-label={`${name} ${label}`}
      value={spellMinutes(minutes)}
      onChange={(time) => change(Date.parse(`1970-01-01T${time}Z`) / 60_000)}
    />
  );
  return (
    <Group gap={4} wrap="nowrap">
      {field("opens", from, (from) => onChange(from, until))}–
      {field("closes", until, (until) => onChange(from, until))}
      <CloseButton size="sm" aria-label={`Remove this period of ${name}`} onClick={onRemove} />
    </Group>
  );
}
