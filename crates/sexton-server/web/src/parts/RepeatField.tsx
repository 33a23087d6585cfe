import { TicksField } from "@/form/fields";

/** Lets a person say which `retry: false` steps may be executed again. None is ticked for them. */
export function RepeatField({ steps }: { steps: string[] }) {
  if (steps.length === 0) return null;
  return (
    <TicksField
      path="repeat"
      label="Steps that must not happen twice"
      description="They have retry: false. One that has begun is executed again only if you tick it, so first see what it did."
      choices={Object.fromEntries(steps.map((step) => [step, `Repeat ${step}`]))}
    />
  );
}
