/** Paths into a form's values, written as in the server's errors: `calendar.skip_on[0]`. */

import { words } from "@/lib/format";

/** A dotted path, or a list of keys where a key may itself hold a dot. */
export type Path = string | string[];

type Container = Record<string, unknown>;

const keysOf = (path: Path) =>
  typeof path === "string" ? path.split(/[.[\]]+/).filter(Boolean) : path;
export const spell = (path: Path) => (typeof path === "string" ? path : path.join("."));
export const isWithin = (path: string, outer: string) =>
  path === outer || path.startsWith(`${outer}.`) || path.startsWith(`${outer}[`);

/** `special_hours[0].start_date` as "Special hours 1, start date". */
export const pathInWords = (path: string) =>
  words(path.replace(/\[(\d+)]/g, (_, index) => ` ${Number(index) + 1}`).replaceAll(".", ", "));

export function readAt(values: unknown, path: Path): unknown {
  return keysOf(path).reduce(
    (value, key) => (value && Object.hasOwn(value, key) ? (value as Container)[key] : undefined),
    values,
  );
}

/** A copy with one value changed. `undefined` removes a key, and any map that this leaves empty. */
export function writeAt(values: unknown, path: Path, value: unknown): unknown {
  const [key, ...rest] = keysOf(path);
  if (key === undefined) return value;
  const inner = writeAt(readAt(values, [key]), rest, value);
  if (Array.isArray(values)) return values.with(Number(key), inner ?? {}) as unknown;
  const entries = Object.entries({ ...(values as Container), [key]: inner }).filter(
    ([, value]) => value !== undefined,
  );
  return entries.length ? Object.fromEntries(entries) : undefined;
}

export const isSame = (a: unknown, b: unknown) => differences(a, b).length === 0;

export const isMap = (value: unknown): value is Container =>
  value instanceof Object && Object.getPrototypeOf(value) === Object.prototype;

export interface Difference {
  path: string[];
  before: unknown;
  after: unknown;
}

/** The places where two sets of values differ. A list counts as one value. */
export function differences(before: unknown, after: unknown, path: string[] = []): Difference[] {
  const [a, b] = [before ?? {}, after ?? {}];
  if (isMap(a) && isMap(b))
    return Object.keys({ ...a, ...b }).flatMap((key) =>
      differences(readAt(a, [key]), readAt(b, [key]), [...path, key]),
    );
  return JSON.stringify(before) === JSON.stringify(after) ? [] : [{ path, before, after }];
}
