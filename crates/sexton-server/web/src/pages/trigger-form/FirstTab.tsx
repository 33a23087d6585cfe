import { Stack } from "@mantine/core";
import { useState } from "react";
import type { Schemas, Trigger, WorkflowDetail } from "@/api/types";
import {
  ChipsField,
  ChoiceField,
  LongTextField,
  ModeChips,
  Row,
  Section,
  TextField,
} from "@/form/fields";
import { useField, useFormContext } from "@/form/Form";
import { InputFields } from "@/form/InputFields";
import { ModelField, SecretField, WorkflowField, WorkflowsField } from "@/form/pickers";
import { useFilters } from "@/lib/useFilters";
import type { Kind } from "@/parts/triggerKinds";
import { Cadence } from "./Cadence";

export interface TabProps {
  workflow: WorkflowDetail;
  kind: Kind;
  saved?: Trigger;
  options: Schemas["TriggerOptions"];
}

export function FirstTab(props: TabProps) {
  const { workflow, kind } = props;
  return (
    <>
      <Row>
        <TextField path="name" label="Name" placeholder="Optional" maxLength={120} />
        <ModelField
          path="model"
          placeholder={workflow.model ?? "Only for steps that call a model"}
        />
      </Row>
      {kind === "monitor" && <Signal {...props} />}
      {(kind === "schedule" || kind === "monitor") && <Cadence {...props} />}
      {kind === "webhook" && <Webhook {...props} />}
      {kind === "after" && <After {...props} />}
      <Section title="The date of its runs">
        <TextField
          path="date"
          label="Date template"
          placeholder="Optional"
          description="Such as {{ trigger.scheduled_for | previous_business_day | date }}"
        />
      </Section>
      <Inputs {...props} />
    </>
  );
}

const DROPPED = { description: "The workflow no longer has this input. Empty it.", default: "" };

function Inputs({ workflow, kind }: TabProps) {
  const [given] = useState(Object.keys(useFormContext().values.inputs ?? {}));
  const [{ show }] = useFilters();
  const dropped = given.filter((name) => !Object.hasOwn(workflow.inputs, name));
  const schemas = {
    ...workflow.inputs,
    ...Object.fromEntries(dropped.map((name) => [name, DROPPED])),
  };
  if (Object.keys(schemas).length === 0) return null;
  return (
    <Section title="Inputs">
      <Stack gap="sm" ref={show === "inputs" ? reveal : undefined}>
        <InputFields schemas={schemas} templates={kind !== "schedule"} />
      </Stack>
    </Section>
  );
}

/** Scrolls to the inputs, and puts the cursor in the first one that is empty. */
function reveal(inputs: HTMLElement | null) {
  const fields = [...(inputs?.querySelectorAll<HTMLInputElement>("input, select, textarea") ?? [])];
  const first = fields.find(({ value }) => value === "") ?? fields[0];
  first?.focus({ preventScroll: true });
  first?.scrollIntoView({ block: "center" });
}

function Signal({ options }: TabProps) {
  const probe = useField<{ run?: string; http?: unknown }>("probe");
  const [mode, setMode] = useState(probe.value?.http ? "http" : probe.value?.run ? "run" : "other");
  return (
    <Section title="What it watches">
      <ModeChips
        label="Probe"
        choices={{ http: "Fetch an address", run: "Run a script" }}
        value={mode}
        onChange={(mode) => {
          setMode(mode);
          probe.set(undefined);
        }}
        error={mode === "other" && probe.error}
      />
      {mode === "http" && <TextField path="probe.http.url" label="Address" required />}
      {mode === "run" && <LongTextField path="probe.run" label="Script" required />}
      <Row>
        <TextField
          path="match"
          label="Start a run when"
          description="A condition over the probe’s output."
          required
        />
        <TextField
          path="uncertain"
          label="Uncertain when"
          placeholder="Never"
          description="Such as output.body.stale"
        />
      </Row>
      <ChoiceField
        path="fire"
        label="Start"
        fallback={options.defaults.fire as string}
        choices={{ change: "Only when the condition turns true", always: "At every match" }}
      />
    </Section>
  );
}

function Webhook({ saved, options }: TabProps) {
  return (
    <>
      {!saved && (
        <TextField
          path="id"
          label="Id"
          placeholder="Made for you"
          description="The last part of its address."
        />
      )}
      <Row>
        <SecretField path="secret" label="Secret" description="The name of a stored secret." />
        <ChoiceField
          path="verify"
          label="Senders prove it with"
          fallback={options.defaults.verify as string}
          choices={{
            standard: "A Standard Webhooks signature",
            github: "GitHub’s signature",
            bearer: "A bearer token",
          }}
        />
      </Row>
    </>
  );
}

function After({ options }: TabProps) {
  const { values, set } = useFormContext();
  const [mode, setMode] = useState(values.all ? "all" : "one");
  const choose = (mode: string) => {
    const named = [values.workflow ?? values.all ?? []].flat();
    setMode(mode);
    set("all", mode === "all" && named.length ? named : undefined);
    set("workflow", mode === "one" ? named[0] : undefined);
    set("status", mode === "one" ? ["succeeded"] : undefined);
  };
  return (
    <>
      <ModeChips
        label="Start a run"
        choices={{ one: "After one workflow", all: "When several have succeeded" }}
        value={mode}
        onChange={choose}
      />
      {mode === "all" ? (
        <WorkflowsField
          path="all"
          label="After all of"
          description="This is a join: it starts one run for a date, once each of them has succeeded for that date."
        />
      ) : (
        <>
          <WorkflowField path="workflow" label="After a run of" />
          <ChipsField path="status" label="Ends as" choices={options.ended_statuses} />
        </>
      )}
    </>
  );
}
