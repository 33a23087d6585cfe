import { Group, Stack, Text } from "@mantine/core";
import { IconArrowRight, IconMinus, IconPlus } from "@tabler/icons-react";
import type { Slot } from "@/api/types";
import { sentence } from "@/lib/format";
import { Status, Tag } from "@/ui/Status";
import { Quiet } from "@/ui/text";
import { Time } from "@/ui/Time";

export function Slots({
  slots,
  zone,
  label,
}: {
  slots: Slot[];
  zone?: string | null;
  label: string;
}) {
  return (
    <Stack component="ol" aria-label={label} gap={6} p={0} m={0}>
      {slots.map(({ at, trigger, note, shifted_from, skipped, change }, index) => (
        <Group component="li" key={index} gap={8} style={{ rowGap: 0 }}>
          {change === "added" && (
            <Tag tone="good" icon={IconPlus}>
              Added
            </Tag>
          )}
          {change === "removed" && (
            <Tag tone="bad" icon={IconMinus}>
              Removed
            </Tag>
          )}
          <Text span td={skipped ? "line-through" : undefined}>
            <Time at={at} zone={zone} />
          </Text>
          {skipped && <Status status="skipped" />}
          {shifted_from && (
            <Tag tone="warn" icon={IconArrowRight}>
              Shifted
            </Tag>
          )}
          <Quiet>{sentence(skipped?.message ?? note ?? "")}</Quiet>
          {change && <Quiet>{trigger}</Quiet>}
        </Group>
      ))}
    </Stack>
  );
}
