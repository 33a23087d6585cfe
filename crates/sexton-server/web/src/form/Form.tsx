/**
 * A form's values are the request's body, and each field has a path in it. So keys that have no
 * field survive an edit, and a server error is shown at the field with the error's path.
 */

import { Button, Code, Group, Stack } from "@mantine/core";
import { createContext, use, useEffect, useState, type KeyboardEvent, type ReactNode } from "react";
import { ApiError } from "@/api/client";
import type { Problem, Settings } from "@/api/types";
import { Control, type ControlProps } from "@/ui/buttons";
import { Dialog } from "@/ui/Dialog";
import { Notice } from "@/ui/layout";
import type { Tone } from "@/ui/statuses";
import { Message } from "@/ui/text";
import { ConflictNotice, RestoredNotice } from "./notices";
import { isWithin, pathInWords, readAt, spell, type Path } from "./paths";
import { useForm, type FormOptions, type FormState } from "./useForm";

export { useForm };

interface FormContextValue extends FormState {
  problems: Problem[];
  /** The paths of the fields that are mounted. */
  shown: string[];
  setShown: (change: (paths: string[]) => string[]) => void;
}

const Context = createContext<FormContextValue | null>(null);

export function useFormContext() {
  const form = use(Context)!;
  return { ...form, values: form.values as Settings };
}

interface FormProps {
  form: FormState;
  /** The errors that a preview has found. */
  checked?: Problem[];
  /** For short forms. On a long one, Enter would save work that is half done. */
  saveOnEnter?: boolean;
  children: ReactNode;
}

export function Form({ form, checked = [], saveOnEnter, children }: FormProps) {
  const [shown, setShown] = useState<string[]>([]);
  const refused = form.refusal instanceof ApiError ? form.refusal.problems : [];
  const problems = [...form.unreadProblems, ...(refused.length ? refused : checked)];
  const guardEnter = (event: KeyboardEvent) => {
    const { key, target, currentTarget } = event;
    // Events also bubble up from a dialog's form inside this one.
    if (key !== "Enter" || !(target instanceof HTMLInputElement) || target.form !== currentTarget)
      return;
    // In a picker, Enter chooses.
    if (!saveOnEnter || target.hasAttribute("aria-haspopup")) event.preventDefault();
  };
  return (
    <Context value={{ ...form, problems, shown, setShown }}>
      <form
        onKeyDown={guardEnter}
        onBlur={form.showUnread}
        onSubmit={(event) => {
          event.preventDefault();
          // A dialog's form may be inside the page's.
          event.stopPropagation();
          form.save();
        }}
      >
        {/* Some fields keep state of their own, which must start anew when the values are replaced. */}
        <Stack gap="sm" key={form.generation}>
          <RestoredNotice form={form} />
          {children}
        </Stack>
      </form>
    </Context>
  );
}

/** The value of a `secret` field is never written to the browser's storage. */
export function useField<T>(path: Path, { secret = false } = {}) {
  const { values, set, unread, setUnread, markSecret, problems, setShown } = useFormContext();
  const spelled = spell(path);
  useEffect(() => {
    setShown((paths) => [...paths, spelled]);
    return () => setShown((paths) => paths.toSpliced(paths.indexOf(spelled), 1));
  }, [spelled, setShown]);
  const problem = problems.find((problem) => isWithin(problem.path, spelled));
  return {
    value: (readAt(values, path) ?? undefined) as T | undefined,
    set: (value: T | undefined) => {
      if (secret) markSecret(path);
      set(path, value);
    },
    /** Typed text that is not a value yet. The form cannot be saved until `set` replaces it. */
    unread: unread[spelled]?.text,
    setUnread: (text: string, why: string) => setUnread(path, text, why),
    error: problem && <Message>{problem.message}</Message>,
  };
}

/** With `lines`, the problems are in a YAML text, so they get line numbers and unchanged paths. */
export function ProblemList({
  problems,
  tone,
  lines,
}: {
  problems: Problem[];
  tone: Tone;
  lines?: boolean;
}) {
  return problems.map(({ path, line, message }, index) => (
    <Notice key={index} tone={tone}>
      {lines && line > 0 && <b>Line {line} </b>}
      {path && <>{lines ? <Code>{path}</Code> : <b>{pathInWords(path)}:</b>} </>}
      <Message>{message}</Message>
    </Notice>
  ));
}

/** Shows the errors that belong to no visible field. */
export function OtherErrors() {
  const form = useFormContext();
  const { problems, shown, refusal, conflict } = form;
  if (conflict) return <ConflictNotice form={form} />;
  if (refusal && !(refusal instanceof ApiError && refusal.problems.length)) {
    return (
      <Notice tone="bad">
        <Message>{refusal.message}</Message>
      </Notice>
    );
  }
  return (
    <ProblemList
      tone="bad"
      problems={problems.filter(({ path }) => !shown.some((field) => isWithin(path, field)))}
    />
  );
}

export function FormButtons({ label, onCancel }: { label: string; onCancel?: () => void }) {
  const { saving, discard } = useFormContext();
  return (
    <>
      <OtherErrors />
      <Group justify="end" gap="xs" mt="xs" grow={!onCancel}>
        {onCancel && (
          <Button
            variant="default"
            onClick={() => {
              discard();
              onCancel();
            }}
          >
            Cancel
          </Button>
        )}
        <Button type="submit" loading={saving}>
          {label}
        </Button>
      </Group>
    </>
  );
}

interface DialogProps<Values, T> extends FormOptions<Values, T> {
  title: string;
  submitLabel?: string;
  children: ReactNode | ((values: Values) => ReactNode);
}

export function FormDialog<Values extends object, T>({
  title,
  submitLabel = "Save",
  children,
  onClose,
  ...options
}: DialogProps<Values, T> & { onClose: () => void }) {
  const form = useForm({
    ...options,
    then(result) {
      onClose();
      options.then?.(result);
    },
  });
  return (
    <Dialog onClose={onClose} title={title} size={520} closeOnClickOutside={false}>
      <Form form={form} saveOnEnter>
        {typeof children === "function" ? children(form.values) : children}
        <FormButtons label={submitLabel} onCancel={onClose} />
      </Form>
    </Dialog>
  );
}

/** A button that opens a form in a dialog. */
export function FormButton<Values extends object, T>({
  label,
  icon,
  look,
  role,
  disabled,
  ...dialog
}: ControlProps & DialogProps<Values, T>) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <Control {...{ label, icon, look, role, disabled }} onClick={() => setOpen(true)} />
      {open && <FormDialog {...dialog} onClose={() => setOpen(false)} />}
    </>
  );
}
