/**
 * A form's values are the request's body, and each field names its place in it. So keys that no
 * field shows survive an edit, and an error of the server's finds its field by its path.
 */

import { Button, Code, Group, Stack } from "@mantine/core";
import { createContext, use, useEffect, useState, type ReactNode } from "react";
import { ApiError } from "@/api/client";
import type { Problem, Settings } from "@/api/types";
import { useAction, type ActionOptions } from "@/api/useAction";
import { Control, type ControlProps } from "@/ui/buttons";
import { Notice } from "@/ui/layout";
import type { Tone } from "@/ui/statuses";
import { Message } from "@/ui/text";
import { isWithin, readAt, spell, writeAt, type Path } from "./paths";
import { Dialog } from "@/ui/Dialog";

interface FormOptions<Values, T> extends ActionOptions<T> {
  initial: Values;
  submit: (values: Values) => Promise<T>;
}

export function useForm<Values extends object, T>({
  initial,
  submit,
  ...options
}: FormOptions<Values, T>) {
  const [values, setValues] = useState(initial);
  const action = useAction(submit, { ...options, quiet: true });
  return {
    values,
    saving: action.isPending,
    /** Why the last save was refused, until something is changed. */
    refusal: action.variables === values ? action.error : null,
    set: (path: Path, value: unknown) =>
      setValues((values) => (writeAt(values, path, value) ?? {}) as Values),
    save: () => action.mutate(values),
  };
}

type State = ReturnType<typeof useForm<object, unknown>>;

interface FormContextValue extends State {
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

/** `checked` are the errors that a preview has found. */
export function Form({
  form,
  checked = [],
  children,
}: {
  form: State;
  checked?: Problem[];
  children: ReactNode;
}) {
  const [shown, setShown] = useState<string[]>([]);
  const refused = form.refusal instanceof ApiError ? form.refusal.problems : [];
  return (
    <Context
      value={{
        ...form,
        problems: refused.length ? refused : checked,
        shown,
        setShown,
      }}
    >
      <form
        onSubmit={(event) => {
          event.preventDefault();
          // A dialog's form may be inside the page's.
          event.stopPropagation();
          form.save();
        }}
      >
        <Stack gap="sm">{children}</Stack>
      </form>
    </Context>
  );
}

export function useField<T>(path: Path) {
  const { values, set, problems, setShown } = useFormContext();
  const spelled = spell(path);
  useEffect(() => {
    setShown((paths) => [...paths, spelled]);
    return () => setShown((paths) => paths.toSpliced(paths.indexOf(spelled), 1));
  }, [spelled, setShown]);
  const problem = problems.find((problem) => isWithin(problem.path, spelled));
  return {
    value: (readAt(values, path) ?? undefined) as T | undefined,
    set: (value: T | undefined) => set(path, value),
    error: problem && <Message>{problem.message}</Message>,
  };
}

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
      {path && (
        <>
          <Code>{path}</Code>{" "}
        </>
      )}
      <Message>{message}</Message>
    </Notice>
  ));
}

/** Shows the errors that belong to no visible field. */
export function OtherErrors() {
  const { problems, shown, refusal } = useFormContext();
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
  const { saving } = useFormContext();
  return (
    <>
      <OtherErrors />
      <Group justify="end" gap="xs" mt="xs" grow={!onCancel}>
        {onCancel && (
          <Button variant="default" onClick={onCancel}>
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
      <Form form={form}>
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
