import { Anchor, Group, Stack, Title } from "@mantine/core";
import type { ReactNode } from "react";
import { API } from "@/api/client";
import type { RunDetail } from "@/api/types";
import { number } from "@/lib/format";
import { Panel } from "@/ui/layout";
import { Status } from "@/ui/Status";
import { Quiet, Value } from "@/ui/text";

function Named({
  name,
  about,
  children,
}: {
  name: string;
  about?: ReactNode;
  children: ReactNode;
}) {
  return (
    <Stack gap={4}>
      <Group gap="xs">
        <Title order={3}>{name}</Title>
        {about}
      </Group>
      {children}
    </Stack>
  );
}

const isFilled = (value: unknown) => value !== null && value !== undefined && value !== "";

export function Values({ run, step }: { run: RunDetail; step?: string }) {
  const latest = run.steps
    .filter(({ id }) => !step || id === step)
    .flatMap(
      ({ id }) =>
        run.executions.findLast((execution) => execution.step === id && execution.ended_at) ?? [],
    );
  return (
    <Panel title="Inputs and outputs">
      <Named name="Inputs">
        {Object.keys(run.inputs).length ? <Value value={run.inputs} /> : <Quiet>None.</Quiet>}
      </Named>
      {isFilled(run.payload) && (
        <Named name="Payload" about={run.event && <Quiet>{run.event}</Quiet>}>
          <Value value={run.payload} />
        </Named>
      )}
      {latest.map(({ step, status, execution, output, message, cut_from_bytes, omitted_bytes }) => (
        <Named
          key={step}
          name={step}
          about={
            <>
              <Status status={status} />
              {execution === 0 && <Quiet>Kept from the earlier run</Quiet>}
            </>
          }
        >
          {message && <Value value={message} />}
          {omitted_bytes ? (
            <Quiet>
              The run’s outputs are too large to show together.{" "}
              <Anchor
                inherit
                underline="always"
                href={`${API}/runs/${run.id}/steps/${encodeURIComponent(step)}/output`}
                target="_blank"
              >
                Open these {number(omitted_bytes)} bytes
              </Anchor>
            </Quiet>
          ) : isFilled(output) ? (
            <Value value={output} />
          ) : (
            !message && <Quiet>No output.</Quiet>
          )}
          {cut_from_bytes && (
            <Quiet>This is only the beginning of {number(cut_from_bytes)} bytes.</Quiet>
          )}
        </Named>
      ))}
    </Panel>
  );
}
