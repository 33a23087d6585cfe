import type { Settings } from "@/api/types";
import { isMap } from "@/form/paths";
import { dollars, words } from "@/lib/format";
import { Facts } from "@/ui/layout";

function spell(value: unknown): string {
  if (typeof value === "boolean") return value ? "Yes" : "No";
  if (Array.isArray(value)) return value.map(spell).join(", ");
  return typeof value === "string" ? value : JSON.stringify(value);
}

function flatten(settings: Settings, prefix = ""): [string, string][] {
  return Object.entries(settings).flatMap(([key, value]): [string, string][] => {
    const name = prefix + key;
    // An empty map, such as `confirm: {}`, still switches something on.
    if (isMap(value) && Object.keys(value).length === 0) return [[words(name), "Yes"]];
    return isMap(value)
      ? flatten(value, `${name}: `)
      : [[words(name), name === "budget: cost" ? dollars(Number(value)) : spell(value)]];
  });
}

/** Every key that is set, under the name that it has in a file. */
export function SettingFacts({ settings }: { settings: Settings }) {
  return <Facts facts={Object.fromEntries(flatten(settings))} />;
}
