import { CloseButton, Group, Input, Stack, Text } from "@mantine/core";
import { IconPlus } from "@tabler/icons-react";
import { useField } from "@/form/Form";
import { WEEKDAYS } from "@/lib/time";
import { Control } from "@/ui/buttons";
import { Quiet } from "@/ui/text";
import { dayIndex, period, type Period } from "./shape";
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
          <Group key={name} gap={4} wrap="nowrap" align="start">
            <Text w="2.25rem" flex="none" lh="30px">
              {name.slice(0, 3)}
            </Text>
            <Group gap={4} mih={30}>
              {periods.map(
                (own, index) =>
                  dayIndex(own.active_start_day) === day && (
                    <Times
                      key={index}
                      name={name}
                      own={own}
                      onChange={(changed) => set(periods.with(index, changed))}
                      onRemove={() => set(periods.toSpliced(index, 1))}
                    />
                  ),
              )}
              <Control
                look="icon"
                icon={IconPlus}
                label={`Add a period on ${name}`}
                onClick={() => set([...periods, period(day, "09:00", "17:00")])}
              />
            </Group>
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
  onChange: (changed: Period) => void;
  onRemove: () => void;
}) {
  const { active_start_time: from, active_end_time: until } = own;
  const overnight = own.active_end_day !== own.active_start_day;
  // A period of over 24 hours keeps its last day, which its times alone would not give it.
  const isLong = overnight && from !== "" && until > from;
  const change = (from: string, until: string) =>
    onChange(period(dayIndex(own.active_start_day), from, until, isLong || until <= from));
  const field = (label: string, time: string, change: (time: string) => void) => (
    <Input
      type="time"
      size="xs"
      required
      aria-label={`${name} ${label}`}
      value={time}
      onChange={({ target }) => change(target.value)}
    />
  );
  return (
    <Group gap={4}>
      {field("opens", from, (from) => change(from, until))}–
      {field("closes", until, (until) => change(from, until))}
      {overnight && until > "00:00" && <Quiet>next day</Quiet>}
      <CloseButton size="sm" aria-label={`Remove this period of ${name}`} onClick={onRemove} />
    </Group>
  );
}
