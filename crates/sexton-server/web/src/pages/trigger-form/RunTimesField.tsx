import { Button, CloseButton, Group, Input } from "@mantine/core";
import { IconPlus } from "@tabler/icons-react";
import { useField } from "@/form/Form";
import { range } from "@/lib/format";
import { pad } from "@/lib/time";

const MOST = 20;

export function RunTimesField() {
  const { value: times = [], set, error } = useField<string[]>("at");
  const free = range(24)
    .map((hour) => `${pad((hour + 12) % 24)}:00`)
    .find((time) => !times.includes(time))!;
  return (
    <Input.Wrapper
      label="At"
      labelElement="div"
      error={error}
      description={`1 to ${MOST} run times.`}
    >
      <Group gap="xs" mb={4}>
        {times.map((time, index) => (
          <Group key={index} gap={0} wrap="nowrap">
            <Input
              type="time"
              id={`run-time-${index}`}
              aria-label={`Run time ${index + 1}`}
              step={time.length > 5 ? 1 : 60}
              value={time}
              onChange={(event) => set(times.with(index, event.target.value))}
            />
            {times.length > 1 && (
              <CloseButton
                aria-label={`Remove run time ${index + 1}`}
                onClick={() => set(times.toSpliced(index, 1))}
              />
            )}
          </Group>
        ))}
        {times.length < MOST && (
          <Button
            variant="subtle"
            leftSection={<IconPlus size={16} />}
            onClick={() => set([...times, free])}
          >
            Add a time
          </Button>
        )}
      </Group>
    </Input.Wrapper>
  );
}
