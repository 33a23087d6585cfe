import { Group, Progress, Stack, Text } from "@mantine/core";

interface Props {
  label: string;
  used: number;
  cap?: number | null;
  format: (amount: number) => string;
}

/** An amount against its cap. */
export function Meter({ label, used, cap, format }: Props) {
  const share = cap ? Math.min(1, used / cap) : 0;
  return (
    <Stack gap={4} miw="12rem">
      <Group justify="space-between" gap="xs">
        <Text c="dimmed">{label}</Text>
        <Text>
          {format(used)}
          <Text span c="dimmed">
            {cap ? ` of ${format(cap)}` : ", no cap"}
          </Text>
        </Text>
      </Group>
      {Boolean(cap) && (
        <Progress
          size="sm"
          aria-label={label}
          value={share * 100}
          color={`var(--${share >= 1 ? "bad" : share >= 0.8 ? "warn" : "accent"})`}
        />
      )}
    </Stack>
  );
}
