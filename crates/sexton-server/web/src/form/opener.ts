import { IconPencil, IconPlus } from "@tabler/icons-react";
import type { ControlProps } from "@/ui/buttons";

/** The button, title and `keepAs` of a dialog that adds a thing, or edits the one with this name. */
export function opener(
  noun: string,
  name?: string | null,
): ControlProps & { title: string; done: string; keepAs: string } {
  const button = name
    ? ({ label: "Edit", icon: IconPencil, look: "icon" } as const)
    : ({ label: `Add ${noun}`, icon: IconPlus, look: "small" } as const);
  return {
    ...button,
    title: name ? `Edit ${name}` : button.label,
    done: "Saved",
    keepAs: `${noun}/${name ?? ""}`,
  };
}
