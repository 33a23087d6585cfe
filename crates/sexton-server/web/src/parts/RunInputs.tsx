import { Box, Text } from "@mantine/core";
import type { RunDetail } from "@/api/types";
import { asText, shorten } from "@/lib/format";
import { runLink } from "@/lib/links";
import { Quiet, TextLink } from "@/ui/text";

const MAX_LINES = 10;
const LONGEST_VALUE = 200;

/** What a run will act on, in a few lines, for somebody who must approve it. */
export function RunInputs({ run }: { run: Pick<RunDetail, "id" | "inputs" | "payload"> }) {
  const values = Object.entries(run.inputs);
  if (run.payload !== null && run.payload !== undefined) values.push(["payload", run.payload]);
  const lines = values.map(([name, value]) => ({ name, text: asText(value) }));
  const isCut = lines.length > MAX_LINES || lines.some(({ text }) => text.length > LONGEST_VALUE);
  if (lines.length === 0) return <Quiet>No inputs</Quiet>;
  return (
    <Box maw="28rem" style={{ overflowWrap: "anywhere" }}>
      {lines.slice(0, MAX_LINES).map(({ name, text }, index) => (
        <div key={index}>
          <Quiet>{name}</Quiet>{" "}
          <Text span fw={560}>
            <bdi>{shorten(text, LONGEST_VALUE)}</bdi>
          </Text>
        </div>
      ))}
      {isCut && (
        <Quiet block>
          This is not all. <TextLink to={runLink(run.id)}>The run’s page has the rest</TextLink>.
        </Quiet>
      )}
    </Box>
  );
}
