/**
 * A form's state, from when it opens until it is saved.
 *
 * - A save names the version that the form began from, so it cannot undo somebody else's.
 * - Typed text that a field cannot read blocks the save. It is never dropped.
 * - With `keepAs`, unsaved values outlive the page. Secrets and files are left out.
 */

import { useEffect, useState } from "react";
import { fieldProblem, precondition } from "@/api/client";
import { useAction, type ActionOptions } from "@/api/useAction";
import { differences, isSame, isWithin, readAt, spell, writeAt, type Path } from "./paths";
import { readUnsaved, useUnsavedKey, writeUnsaved } from "./unsaved";

export interface FormOptions<Values, T> extends ActionOptions<T> {
  /** The saved values, or a new thing's. Keep this and `etag` current while the form is open. */
  initial: Values;
  /** The `ETag` of the saved values, or null if the form adds something that must not exist yet. */
  etag?: string | null;
  /** The name under which unsaved values are kept in the browser. */
  keepAs?: string;
  /** `headers` has the `If-Match` or `If-None-Match` to send. */
  submit: (values: Values, headers: Record<string, string>) => Promise<T>;
}

/** Typed text that is not a value, and why. The reason shows once the user has moved on. */
interface Unread {
  text: string;
  why: string;
  shown?: boolean;
}

interface Edit<Values> {
  /** The saved values that the edit began from, and their tag. */
  base: Values;
  etag?: string | null;
  values: Values;
  unread: Record<string, Unread>;
  /** The places of values that the browser must not keep. */
  secrets: Path[];
}

export type FormState = ReturnType<typeof useForm<object, unknown>>;

export function useForm<Values extends object, T>({
  initial,
  etag,
  keepAs,
  submit,
  ...options
}: FormOptions<Values, T>) {
  const key = useUnsavedKey(keepAs);
  const fresh: Edit<Values> = { base: initial, etag, values: initial, unread: {}, secrets: [] };
  const open = () => {
    const kept = readUnsaved<Edit<Values>>(key);
    return { key, edit: kept?.content ?? fresh, restoredFrom: kept?.at, generation: 0 };
  };
  const [state, setState] = useState(open);
  if (state.key !== key) setState({ ...open(), generation: state.generation + 1 });
  const { edit, restoredFrom, generation } = state;
  const { base, values, unread } = edit;
  const change = (change: (edit: Edit<Values>) => Partial<Edit<Values>>) =>
    setState((state) => ({ ...state, edit: { ...state.edit, ...change(state.edit) } }));
  const replace = (edit: Edit<Values>) =>
    setState({ key, edit, restoredFrom: undefined, generation: generation + 1 });
  /** The values that the user last tried to save. */
  const [tried, setTried] = useState<Values>();

  const action = useAction((values: Values) => submit(values, precondition(edit.etag)), {
    ...options,
    quiet: true,
    then(result) {
      writeUnsaved(key);
      options.then?.(result);
    },
  });

  const isSaved = action.isSuccess;
  useEffect(() => {
    if (!isSaved) writeUnsaved(state.key, storable(state.edit));
  }, [state.key, state.edit, isSaved]);

  // The event stream may report this form's own save before the reply arrives.
  const isStale = etag !== edit.etag && !action.isPending && !isSaved;
  const mine = differences(base, values);
  const showUnread = () =>
    change(({ unread }) => ({
      unread: Object.fromEntries(
        Object.entries(unread).map(([path, one]) => [path, { ...one, shown: true }]),
      ),
    }));

  return {
    values,
    unread,
    /** Counts how often all values have been replaced. */
    generation,
    /** When the unsaved values that filled the form were kept, if any did. */
    restoredFrom,
    saving: action.isPending,
    /** Why the last save was refused, until something is changed. */
    refusal: action.variables === values ? action.error : null,
    /** What somebody else has saved since the edit began. It blocks the save until it is settled. */
    conflict: isStale && {
      theirs: differences(base, initial),
      mine,
      blockedSave: tried === values,
      /** Applies this form's changes to the newer values. */
      merge: () => {
        const merged = mine.reduce<unknown>(
          (values, { path, after }) => writeAt(values, path, after),
          initial,
        );
        replace({ ...edit, base: initial, etag, values: { ...(merged as Values) } });
      },
    },
    unreadProblems: Object.entries(unread)
      .filter(([, { shown }]) => shown)
      .map(([path, { why }]) => fieldProblem(path, why)),
    set: (path: Path, value: unknown) =>
      change(({ values, unread }) => ({
        values: (writeAt(values, path, value) ?? {}) as Values,
        unread: Object.fromEntries(
          Object.entries(unread).filter(([other]) => spell(path) && !isWithin(other, spell(path))),
        ),
      })),
    setUnread: (path: Path, text: string, why: string) =>
      change(({ unread }) => ({ unread: { ...unread, [spell(path)]: { text, why } } })),
    showUnread: () => {
      if (Object.values(unread).some(({ shown }) => !shown)) showUnread();
    },
    markSecret: (path: Path) =>
      change(({ secrets }) => ({
        secrets: [...secrets.filter((other) => spell(other) !== spell(path)), path],
      })),
    /** Goes back to the saved values, and forgets the unsaved ones. */
    discard: () => {
      writeUnsaved(key);
      replace(fresh);
    },
    save: () => {
      setTried(values);
      if (Object.keys(unread).length) showUnread();
      else if (!isStale) action.mutate(values);
    },
  };
}

/** The edit with its secrets and files put back as they began; nothing if no other change is left. */
function storable<Values>(edit: Edit<Values>) {
  const { base, secrets, unread } = edit;
  const files = differences(base, edit.values).filter(({ after }) => after instanceof File);
  const values = [...secrets, ...files.map(({ path }) => path)].reduce<unknown>(
    (values, path) => writeAt(values, path, readAt(base, path)),
    edit.values,
  );
  const isChanged = !isSame(base, values) || Object.keys(unread).length > 0;
  return isChanged ? { ...edit, values: values ?? {} } : undefined;
}
