import { IconPencil, IconPlus } from "@tabler/icons-react";
import { fieldError } from "@/api/client";
import type { ControlProps } from "@/ui/buttons";

/** The button and title of a form that both adds and edits. */
export function opener(
  noun: string,
  name?: string | null,
): ControlProps & { title: string; done: string } {
  const button = name
    ? ({ label: "Edit", icon: IconPencil, look: "icon" } as const)
    : ({ label: `Add ${noun}`, icon: IconPlus, look: "small" } as const);
  return { ...button, title: name ? `Edit ${name}` : button.label, done: "Saved" };
}

/**
 * Refuses a name that is taken. `PUT` would replace the existing item, which an Add button must
 * not do.
 */
export function refuseTaken<T>(
  { items }: { items: T[] },
  isSame: (item: T) => boolean,
  field = "name",
) {
  if (items.some(isSame)) throw fieldError(field, "There is one already. Edit that one instead.");
}
