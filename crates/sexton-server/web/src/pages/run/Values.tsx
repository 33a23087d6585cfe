import { Anchor, Group, Stack, Title } from "@mantine/core";
import { useMemo, useState, type ReactNode } from "react";
import { API } from "@/api/client";
import type { RunDetail, Schemas } from "@/api/types";
import { number } from "@/lib/format";
import { runLink } from "@/lib/links";
import { OUTPUTS } from "@/parts/StepGraph";
import { Panel } from "@/ui/layout";
import { Status } from "@/ui/Status";
import { Quiet, TextBlock, TextLink } from "@/ui/text";

export function Named({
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

/** A browser needs seconds to lay out a list of 100,000 items. */
const SHOWN_AT_FIRST = 20_000;

export function LongValue({ value }: { value: unknown }) {
  const [whole, setWhole] = useState(false);
  const text = useMemo(
    () => (typeof value === "string" ? value : JSON.stringify(value, null, 2)),
    [value],
  );
  if (whole || text.length <= SHOWN_AT_FIRST) return <TextBlock text={text} />;
  return (
    <>
      <TextBlock text={`${text.slice(0, SHOWN_AT_FIRST)}…`} />
      <Anchor component="button" fz="xs" ta="left" onClick={() => setWhole(true)}>
        Show all {number(text.length)} characters
      </Anchor>
    </>
  );
}

export function Output({ output, cut_from_bytes }: Schemas["OutputView"]) {
  return (
    <>
      {isFilled(output) ? <LongValue value={output} /> : <Quiet>No output.</Quiet>}
      {cut_from_bytes && (
        <Quiet>This is only the beginning of {number(cut_from_bytes)} bytes.</Quiet>
      )}
    </>
  );
}

function Result({ run, execution }: { run: number; execution: Schemas["ExecutionView"] }) {
  const { step, output, message, omitted_bytes } = execution;
  return (
    <>
      {message && <TextBlock text={message} />}
      {omitted_bytes ? (
        <Quiet>
          The run’s outputs are too large to show together.{" "}
          <Anchor
            inherit
            underline="always"
            href={`${API}/runs/${run}/steps/${encodeURIComponent(step)}/output`}
            target="_blank"
          >
            Open these {number(omitted_bytes)} bytes
          </Anchor>
        </Quiet>
      ) : (
        (isFilled(output) || !message) && <Output {...execution} />
      )}
    </>
  );
}

const lastEnded = (run: RunDetail, id: string) =>
  run.executions.findLast(({ step, ended_at }) => step === id && ended_at);

/** What the templates under the workflow's `outputs` gave. */
export function Outputs({ run }: { run: RunDetail }) {
  const execution = lastEnded(run, OUTPUTS);
  if (!execution) return null;
  return (
    <Panel
      title="The workflow’s outputs"
      actions={execution.status !== "succeeded" && <Status status={execution.status} />}
    >
      <Result run={run.id} execution={execution} />
    </Panel>
  );
}

export function Values({ run, step }: { run: RunDetail; step?: string }) {
  const latest = run.graph
    .filter(({ id }) => (step ? id === step : id !== OUTPUTS))
    .flatMap((place) => {
      const execution = lastEnded(run, place.id);
      return execution ? { place, execution } : [];
    });
  return (
    <Panel title="Inputs and outputs">
      <Named name="Inputs">
        {Object.keys(run.inputs).length ? <LongValue value={run.inputs} /> : <Quiet>None.</Quiet>}
      </Named>
      {isFilled(run.payload) && (
        <Named name="Payload" about={run.event && <Quiet>{run.event}</Quiet>}>
          <LongValue value={run.payload} />
        </Named>
      )}
      {latest.map(({ place, execution }) => (
        <Named
          key={place.id}
          name={place.id}
          about={
            <>
              <Status status={execution.status} />
              {place.finally && <Quiet>Finally</Quiet>}
              {execution.execution === 0 && <Quiet>Kept from the earlier run</Quiet>}
              {execution.child && (
                <TextLink to={runLink(execution.child)}>Run #{execution.child}</TextLink>
              )}
            </>
          }
        >
          <Result run={run.id} execution={execution} />
        </Named>
      ))}
    </Panel>
  );
}
