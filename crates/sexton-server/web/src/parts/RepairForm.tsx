import { Checkbox, Input, Stack, Text } from "@mantine/core";
import { Fragment, useState } from "react";
import { answer, api, byId, named } from "@/api/client";
import { useGet } from "@/api/hooks";
import type { RunDetail, Schemas, Settings, WorkflowDetail } from "@/api/types";
import { ChoiceField, Section, TextField } from "@/form/fields";
import { FormDialog, useField } from "@/form/Form";
import { InputFields, JsonField } from "@/form/InputFields";
import { isSame, readAt } from "@/form/paths";
import { words } from "@/lib/format";
import { runLink } from "@/lib/links";
import { showDate } from "@/lib/time";
import { useFilters } from "@/lib/useFilters";
import { Dialog } from "@/ui/Dialog";
import { Notice } from "@/ui/layout";
import { Loaded } from "@/ui/states";
import { Quiet, TextLink } from "@/ui/text";
import type { RepairProps } from "./Repair";
import { RepeatField } from "./RepeatField";
import { RunMessage } from "./RunTable";
import { OUTPUTS } from "./StepGraph";

interface Values {
  /** A step's id, `FAILED` or `ALL`. */
  from_step: string;
  /** The steps to mark as done. Their outputs are in `mark_done`. */
  done?: string[];
  mark_done?: Settings;
  why?: string;
  version?: string;
  inputs?: Settings;
  repeat?: string[];
}

// No step's id has brackets.
const [FAILED, ALL] = ["(failed)", "(all)"];

export default function RepairForm({ id, ...props }: RepairProps) {
  const run = useGet("/runs/{id}", byId(id).params);
  const name = run.data?.workflow ?? "";
  const workflow = useGet("/workflows/{name}", named(name).params, { enabled: Boolean(name) });
  if (run.data && workflow.data)
    return <Repair run={run.data} workflow={workflow.data} {...props} />;
  const failed = [run, workflow].find(({ error }) => error);
  return (
    failed && (
      <Dialog title={`Repair run ${id}`} onClose={props.onClose}>
        <Loaded<unknown> query={failed}>{() => null}</Loaded>
      </Dialog>
    )
  );
}

type Props = { run: RunDetail; workflow: WorkflowDetail };

const stepsOf = ({ run, workflow }: Props, { version }: Values) =>
  (version ? workflow.steps : run.graph).filter((step) => !step.finally && step.id !== OUTPUTS);

/** Sends only what the form shows: a step that the chosen version lacks has no tick to undo. */
function toRequest(props: Props, values: Values): Schemas["RerunRequest"] {
  const { from_step, done = [], mark_done, why, version, inputs = {}, repeat = [] } = values;
  const isShown = (id: string) => stepsOf(props, values).some((step) => step.id === id);
  const marked = from_step === ALL ? [] : done.filter(isShown);
  // The server keeps the inputs that are not sent, so an emptied one is sent as its default.
  const schemas = props.workflow.inputs as Record<string, { default?: unknown } | null>;
  const changed = Object.entries(schemas)
    .filter(([name]) => !isSame(inputs[name], props.run.inputs[name]))
    .map(([name, schema]): [string, unknown] => [
      name,
      inputs[name] ?? schema?.default ?? (typeof props.run.inputs[name] === "string" ? "" : null),
    ]);
  return {
    failed_only: from_step === FAILED,
    from_step: from_step === FAILED || from_step === ALL ? undefined : from_step,
    mark_done: Object.fromEntries(marked.map((id) => [id, readAt(mark_done, [id]) ?? null])),
    why: marked.length ? why : undefined,
    version: version ? Number(version) : undefined,
    inputs: Object.fromEntries(changed),
    repeat: repeat.filter((id) => isShown(id) && !marked.includes(id)),
  };
}

function Repair({ onClose, then, ...live }: Props & Omit<RepairProps, "id">) {
  // A deploy while the dialog is open must not change what "main" stands for.
  const [props] = useState(live);
  const { run, workflow } = props;
  const [{ step }] = useFilters();
  const canKeep = run.actions.includes("rerun_failed");
  const [initial] = useState((): Values => {
    const values = { from_step: canKeep ? FAILED : ALL, inputs: run.inputs };
    const chosen = stepsOf(props, values).find(({ id }) => id === step);
    return chosen ? { ...values, from_step: chosen.id } : values;
  });
  const statusOf = (step: string) => run.steps.find(({ id }) => id === step)?.status;
  const withStatus = (step: string) => `${step} (${words(statusOf(step) ?? "new").toLowerCase()})`;
  const latest = live.run.reruns.at(-1);
  return (
    <FormDialog
      title={`Repair ${run.workflow} #${run.id}`}
      submitLabel="Start the repair"
      initial={initial}
      submit={(values) =>
        answer(api.POST("/runs/{id}/rerun", { ...byId(run.id), body: toRequest(props, values) }))
      }
      done={({ id }) => `Run ${id} repairs run ${run.id}`}
      {...{ onClose, then }}
    >
      {(values) => {
        const steps = stepsOf(props, values);
        const ids = steps.map(({ id }) => id);
        const isAll = values.from_step === ALL;
        const onceOnly = steps.filter(
          ({ id, once_only }) => once_only && (isAll || !values.done?.includes(id)),
        );
        return (
          <>
            <Text>A repair is a new run for {showDate(run.date)}.</Text>
            {run.message && run.status !== "succeeded" && (
              <Text c="dimmed" lineClamp={4}>
                <RunMessage run={run} />
              </Text>
            )}
            {latest && (
              <Notice tone="warn">
                It has been rerun already, as{" "}
                <TextLink to={runLink(latest.id)}>run {latest.id}</TextLink> (
                {words(latest.status).toLowerCase()}).
              </Notice>
            )}
            <ChoiceField
              path="from_step"
              label="Execute"
              description={
                isAll
                  ? "Nothing is kept."
                  : "Other steps that succeeded are kept, with their outputs and files."
              }
              choices={{
                ...(canKeep && { [FAILED]: "What has not succeeded" }),
                ...Object.fromEntries(ids.map((id) => [id, `From ${withStatus(id)} on`])),
                [ALL]: "Every step",
              }}
            />
            {run.newer_version && (
              <ChoiceField
                path="version"
                label="Version"
                description="Main is newer than this run’s version. Steps are matched by id."
                choices={{
                  "": `Version ${run.version}, as before`,
                  [run.newer_version]: `Main, version ${run.newer_version}`,
                }}
              />
            )}
            {!isAll && (
              <MarkDone
                steps={ids.filter((id) => statusOf(id) !== "succeeded")}
                label={withStatus}
              />
            )}
            <RepeatField steps={onceOnly.map(({ id }) => id)} />
            {Object.keys(workflow.inputs).length > 0 && (
              <Section title="Inputs">
                <InputFields schemas={workflow.inputs} />
              </Section>
            )}
          </>
        );
      }}
    </FormDialog>
  );
}

function MarkDone({ steps, label }: { steps: string[]; label: (step: string) => string }) {
  const { value: done = [], set } = useField<string[]>("done");
  if (steps.length === 0) return null;
  return (
    <Input.Wrapper label="Mark as done" labelElement="div">
      <Stack gap="xs" mt={4} role="group" aria-label="Mark as done">
        {steps.map((step) => (
          <Fragment key={step}>
            <Checkbox
              label={label(step)}
              checked={done.includes(step)}
              onChange={({ target }) =>
                set(target.checked ? [...done, step] : done.filter((other) => other !== step))
              }
            />
            {done.includes(step) && (
              <JsonField
                path={["mark_done", step]}
                label={`Output of ${step}`}
                placeholder="JSON or text, if later steps need it"
              />
            )}
          </Fragment>
        ))}
        {steps.some((step) => done.includes(step)) ? (
          <TextField
            path="why"
            label="Why"
            description="The new run shows this, with your name."
            maxLength={2000}
            required
          />
        ) : (
          <Quiet>For work that was done another way. The step then counts as succeeded.</Quiet>
        )}
      </Stack>
    </Input.Wrapper>
  );
}
