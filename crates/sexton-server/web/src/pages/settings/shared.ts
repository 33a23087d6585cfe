import { IconPencil, IconPlus } from "@tabler/icons-react";
import { fieldError } from "@/api/client";
import type { ControlProps } from "@/ui/buttons";

/** One form both adds a thing and edits it. This is its button and title. */
export function opener(
  noun: string,
  name?: string | null,
): ControlProps & { title: string; done: string } {
  const button = name
    ? ({ label: "Edit", icon: IconPencil, look: "icon" } as const)
    : ({ label: `Add ${noun}`, icon: IconPlus, look: "small" } as const);
  return { ...button, title: name ? `Edit ${name}` : button.label, done: "Saved" };
}

/** Saving under a name replaces whatever has it, which an Add button must not do. */
export function refuseTaken<T>(
  { items }: { items: T[] },
  isSame: (item: T) => boolean,
  field = "name",
) {
  if (items.some(isSame)) throw fieldError(field, "There is one already. Edit that one instead.");
}
