import { Textarea } from "@mantine/core";
import { useState } from "react";
import { parseJson } from "@/api/json";
import type { Settings } from "@/api/types";
import { asText } from "@/lib/format";
import {
  ChoiceField,
  ListField,
  NumberField,
  SwitchField,
  TextField,
  type FieldProps,
} from "./fields";
import { useField } from "./Form";
import classes from "./form.module.css";

interface Schema {
  type?: string;
  title?: string;
  description?: string;
  format?: string;
  default?: unknown;
  enum?: unknown[];
  minimum?: number;
  maximum?: number;
  items?: Schema;
}

/** The inputs' starting values. A switch that is left off still has to send `false`. */
export function initialInputs(schemas: Settings): Settings {
  const switches = Object.entries(schemas as Record<string, Schema | null>).filter(
    ([, schema]) => schema?.type === "boolean" && schema.default === undefined,
  );
  return Object.fromEntries(switches.map(([name]) => [name, false]));
}

/** A field for each of a workflow's inputs, made from its JSON Schema. Templates are always text. */
export function InputFields({ schemas, templates }: { schemas: Settings; templates?: boolean }) {
  return Object.entries(schemas).map(([name, written]) => {
    const schema: Schema = typeof written === "object" && written ? written : {};
    const required = schema.default === undefined;
    const field = {
      path: ["inputs", name],
      label: schema.title ?? name,
      description:
        [schema.description, required && "Required."].filter(Boolean).join(" ") || undefined,
      placeholder: required ? undefined : asText(schema.default),
    };
    if (!templates) return <InputField key={name} schema={schema} {...field} />;
    // Read as JSON, the text 1.10 would become the number 1.1.
    const Field = schema.type === "string" ? TextField : JsonField;
    const placeholder = field.placeholder ?? "{{ trigger.payload.id }}";
    return <Field key={name} {...field} placeholder={placeholder} />;
  });
}

function InputField({ schema, ...field }: FieldProps & { schema: Schema }) {
  if (schema.enum?.every((choice) => typeof choice === "string")) {
    const choices = Object.fromEntries(schema.enum.map((choice) => [choice, choice]));
    return (
      <ChoiceField
        {...field}
        choices={{ "": field.placeholder ? `Default: ${field.placeholder}` : "Choose", ...choices }}
      />
    );
  }
  switch (schema.type) {
    case "boolean":
      return <SwitchField {...field} fallback={schema.default === true} />;
    case "integer":
    case "number":
      return (
        <NumberField
          {...field}
          allowDecimal={schema.type === "number"}
          min={schema.minimum}
          max={schema.maximum}
        />
      );
    case "string":
      return <TextField {...field} type={schema.format === "date" ? "date" : "text"} />;
    default:
      return schema.items?.type === "string" ? (
        <ListField {...field} placeholder={field.placeholder ?? "Type, then Enter"} />
      ) : (
        <JsonField {...field} />
      );
  }
}

/**
 * Text that is not valid JSON is sent as a string, so that the server's error says what it
 * expected.
 */
export function JsonField({ path, ...props }: FieldProps) {
  const { value, set, error } = useField<unknown>(path);
  const [text, setText] = useState(value === undefined ? "" : asText(value));
  const change = (text: string) => {
    setText(text);
    try {
      set(parseJson(text));
    } catch {
      set(text || undefined);
    }
  };
  return (
    <Textarea
      placeholder="JSON"
      {...props}
      rows={2}
      resize="vertical"
      classNames={{ input: classes.code }}
      value={text}
      error={error}
      onChange={(event) => change(event.target.value)}
    />
  );
}
