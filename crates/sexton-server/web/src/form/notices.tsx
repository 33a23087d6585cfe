/** What a form says about its unsaved values, and about somebody else's save. */

import { Button, Group, List, Stack } from "@mantine/core";
import { showMoment } from "@/lib/time";
import { Notice } from "@/ui/layout";
import { isSame, isWithin, pathInWords, spell, type Difference } from "./paths";
import type { FormState } from "./useForm";

export function RestoredNotice({ form: { restoredFrom, discard } }: { form: FormState }) {
  if (!restoredFrom) return null;
  const button = (
    <Button size="xs" variant="default" onClick={discard}>
      Discard them
    </Button>
  );
  return (
    <Notice tone="live" actions={button}>
      Your unsaved changes of {showMoment(restoredFrom)} are back.
    </Notice>
  );
}

const LONGEST_VALUE = 60;

/** A value in a few words; nothing if it is too complex for that. */
function inBrief(value: unknown) {
  if (value === undefined || value === null || value === "") return "not set";
  if (typeof value === "boolean") return value ? "yes" : "no";
  const items: unknown[] = [value].flat();
  const text = items.join(", ") || "none";
  const isSimple = items.every((item) => typeof item === "string" || !Number.isNaN(Number(item)));
  return isSimple && text.length <= LONGEST_VALUE ? text : undefined;
}

function describe({ path, before, after }: Difference, mine: Difference[]) {
  const [place, was, now] = [spell(path), inBrief(before), inBrief(after)];
  const clashes = mine.some(
    (own) =>
      (isWithin(spell(own.path), place) || isWithin(place, spell(own.path))) &&
      !isSame(own.after, after),
  );
  const what = was && now ? `was ${was}, and is now ${now}` : "has changed";
  return (
    <>
      <b>{pathInWords(place)}</b> {what}.{clashes && " Your change would replace theirs."}
    </>
  );
}

export function ConflictNotice({ form: { conflict, discard } }: { form: FormState }) {
  if (!conflict) return null;
  const { theirs, mine, blockedSave, merge } = conflict;
  return (
    <Notice tone={blockedSave ? "bad" : "warn"}>
      <Stack gap="xs" style={{ overflowWrap: "anywhere" }}>
        <div>
          {blockedSave && <b>Not saved. </b>}
          This has been changed elsewhere since you began.
        </div>
        {theirs.length > 0 && (
          <List size="sm">
            {theirs.map((change) => (
              <List.Item key={spell(change.path)}>{describe(change, mine)}</List.Item>
            ))}
          </List>
        )}
        <Group gap="xs">
          <Button size="xs" variant="default" onClick={merge}>
            {mine.length ? "Add my changes to theirs" : "Load the new version"}
          </Button>
          {mine.length > 0 && (
            <Button size="xs" variant="default" onClick={discard}>
              Discard my changes
            </Button>
          )}
        </Group>
      </Stack>
    </Notice>
  );
}
