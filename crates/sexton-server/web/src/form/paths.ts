/** Places in a form's values, spelled as the server spells them in its errors: `calendar.skip_on[0]`. */

/** A dotted path, or a list of keys where a key may itself hold a dot. */
export type Path = string | string[];

type Container = Record<string, unknown>;

const keysOf = (path: Path) =>
  typeof path === "string" ? path.split(/[.[\]]+/).filter(Boolean) : path;
export const spell = (path: Path) => (typeof path === "string" ? path : path.join("."));
export const isWithin = (path: string, outer: string) =>
  path === outer || path.startsWith(`${outer}.`) || path.startsWith(`${outer}[`);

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
