/** Completes keys and values from the JSON Schema that the server gives for workflow files. */

import type { Completion, CompletionSource } from "@codemirror/autocomplete";
import { get } from "@/api/hooks";
import { queries } from "@/api/client";

interface Schema {
  $ref?: string;
  anyOf?: Schema[];
  items?: Schema;
  properties?: Record<string, Schema>;
  definitions?: Record<string, Schema>;
  description?: string;
  type?: string | string[];
  enum?: unknown[];
  examples?: unknown[];
}

/**
 * Expands a schema into all its alternatives. A list also gives its item's schema, as a single
 * value may stand for a list.
 */
function forms(schema: Schema | undefined, root: Schema): Schema[] {
  if (!schema) return [];
  const referred = schema.$ref ? root.definitions?.[schema.$ref.split("/").at(-1)!] : undefined;
  return [
    schema,
    ...[referred, schema.items, ...(schema.anyOf ?? [])].flatMap((inner) => forms(inner, root)),
  ];
}

const indentOf = (line: string) => /^[\s-]*/.exec(line)![0].length;

/**
 * The path of keys at the end of `text`. It is found from indentation, as a half-typed line does
 * not parse.
 */
function keysAround(text: string) {
  const lines = text.split("\n");
  const current = lines.pop()!;
  const keys: string[] = [];
  let indent = indentOf(current);
  for (const line of lines.reverse()) {
    const key = /^[\s-]*([\w.][\w.-]*):/.exec(line)?.[1];
    if (!key || indentOf(line) >= indent) continue;
    keys.unshift(key);
    indent = indentOf(line);
  }
  // On the line itself: each open brace or bracket, and last the key whose value is being typed.
  const open: (string | undefined)[] = [undefined];
  for (const [token, key] of current.matchAll(/([\w.][\w.-]*):\s|[{}[\],]/g)) {
    if (key) open[open.length - 1] = key;
    else if (token === "{" || token === "[") open.push(undefined);
    else if (token === ",") open[open.length - 1] = undefined;
    else open.pop();
  }
  return [...keys, ...open.filter((key) => key !== undefined)];
}

function offers(schema: Schema, root: Schema): Completion[] {
  const keys = Object.entries(schema.properties ?? {}).map(([label, inner]) => ({
    label,
    apply: `${label}: `,
    info: forms(inner, root).find(({ description }) => description)?.description,
  }));
  const values = (
    schema.enum ??
    schema.examples ??
    (schema.type === "boolean" ? [true, false] : [])
  ).map(String);
  return [
    ...keys,
    ...values.map((label) => ({ label, apply: /^[*@]/.test(label) ? `"${label}"` : label })),
  ];
}

export const complete: CompletionSource = async (context) => {
  const word = context.matchBefore(/[\w/]*/)!;
  const before = context.state.sliceDoc(0, word.from);
  if ((!word.text && !context.explicit) || /(^|\s)#.*$/.test(before)) return null;
  const root = await queries.ensureQueryData<Schema>({
    queryKey: ["/workflow-schema"],
    queryFn: () => get("/workflow-schema"),
  });
  const here = keysAround(before).reduce(
    (schemas, key) => schemas.flatMap((schema) => forms(schema.properties?.[key], root)),
    [root],
  );
  return {
    from: word.from,
    options: here.flatMap((schema) => offers(schema, root)),
    validFor: /^[\w/]*$/,
  };
};
