import { Group, Stack, Text, VisuallyHidden } from "@mantine/core";
import { IconArrowRight, IconCheck, IconHourglassEmpty, IconX } from "@tabler/icons-react";
import type { Schemas } from "@/api/types";
import { words } from "@/lib/format";
import { Message } from "@/ui/text";

const SIGNS = {
  allows: ["good", IconCheck],
  passed: ["good", IconCheck],
  blocks: ["bad", IconX],
  ended: ["bad", IconX],
  moves: ["warn", IconArrowRight],
  waited: ["held", IconHourglassEmpty],
} as const;

interface Finding {
  rule: string;
  effect: keyof typeof SIGNS;
  message: string;
}

export const gateFindings = (gates: Schemas["GateNote"][]): Finding[] =>
  gates.map(({ gate, verdict, message }) => ({
    rule: gate === "missed" ? "lateness" : gate,
    effect: verdict,
    message,
  }));

/** What each rule or gate said, in order. */
export function Findings({ findings }: { findings: Finding[] }) {
  return (
    <Stack component="ol" gap={6} p={0} m={0}>
      {findings.map(({ rule, effect, message }, index) => {
        const [tone, Icon] = SIGNS[effect];
        return (
          <Group component="li" key={index} gap={8} align="start" wrap="nowrap" data-tone={tone}>
            <Icon size={16} color="var(--tone-text)" style={{ marginTop: 2 }} aria-hidden />
            <Text w="4.75rem" flex="none" c="dimmed">
              {words(rule)}
              <VisuallyHidden> {effect}:</VisuallyHidden>
            </Text>
            <Text miw={0}>
              <Message>{message}</Message>
            </Text>
          </Group>
        );
      })}
    </Stack>
  );
}
