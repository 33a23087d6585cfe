import {
  Box,
  Chip,
  Group,
  Input,
  NativeSelect,
  NumberInput,
  Stack,
  Title,
  Switch,
  TagsInput,
  Textarea,
  TextInput,
  type NumberInputProps,
  type TextInputProps,
} from "@mantine/core";
import { useState, type ReactNode } from "react";
import { number, words } from "@/lib/format";
import classes from "./form.module.css";
import { useField, useFormContext } from "./Form";
import { spell, type Path } from "./paths";

export interface FieldProps {
  path: Path;
  label: string;
  description?: ReactNode;
  placeholder?: string;
  required?: boolean;
}

/** Fields side by side, where there is room. */
export function Row({ children }: { children: ReactNode }) {
  return <Box className={classes.row}>{children}</Box>;
}

export function TextField({ path, ...props }: FieldProps & TextInputProps) {
  const { value = "", set, error } = useField<string>(path);
  return (
    <TextInput
      withAsterisk={false}
      {...props}
      value={value}
      error={error}
      onChange={(event) => set(event.target.value || undefined)}
    />
  );
}

export function LongTextField({ path, ...props }: FieldProps) {
  const { value = "", set, error } = useField<string>(path);
  return (
    <Textarea
      withAsterisk={false}
      {...props}
      rows={4}
      resize="vertical"
      spellCheck={false}
      classNames={{ input: classes.code }}
      value={value}
      error={error}
      onChange={(event) => set(event.target.value || undefined)}
    />
  );
}

export function NumberField({ path, description, ...props }: FieldProps & NumberInputProps) {
  const { value, set, error } = useField<number>(path);
  // "0." is on its way to being a number, and must stay as it was typed.
  const [typed, setTyped] = useState<string | number>("");
  const read = (text: string | number) => (text === "" || Number.isNaN(+text) ? undefined : +text);
  const { min, max } = props;
  const limits =
    min === undefined
      ? ""
      : max === undefined
        ? `${number(min)} or more.`
        : `${number(min)} to ${number(max)}.`;
  return (
    <NumberInput
      allowDecimal={false}
      clampBehavior="none"
      hideControls
      withAsterisk={false}
      {...props}
      description={
        (description ?? limits) && (
          <>
            {limits} {description}
          </>
        )
      }
      value={read(typed) === value ? typed : (value ?? "")}
      error={error}
      onChange={(text) => {
        setTyped(text);
        set(read(text));
      }}
    />
  );
}

/** Values with their labels, or values that are their own labels. */
type Choices = Record<string, string> | readonly string[];

const options = (choices: Choices) =>
  Array.isArray(choices)
    ? choices.map((value: string) => ({ value, label: words(value) }))
    : Object.entries(choices).map(([value, label]) => ({ value, label }));

/** `fallback` is the value that applies while nothing has been chosen. */
export function ChoiceField({
  path,
  choices,
  fallback = "",
  ...props
}: FieldProps & { choices: Choices; fallback?: string; disabled?: boolean }) {
  const { value = fallback, set, error } = useField<string>(path);
  return (
    <NativeSelect
      {...props}
      data={options(choices)}
      value={value}
      error={error}
      onChange={(event) => set(event.target.value || undefined)}
    />
  );
}

export function SwitchField({
  path,
  fallback = false,
  label,
  description,
}: FieldProps & { fallback?: boolean }) {
  const { value = fallback, set, error } = useField<boolean>(path);
  return (
    <Switch
      {...{ label, description, error }}
      checked={value}
      onChange={(event) => set(event.target.checked)}
    />
  );
}

export function ListField({ path, ...props }: FieldProps & { splitChars?: string[] }) {
  const { value = [], set, error } = useField<string | string[]>(path);
  return (
    <TagsInput
      placeholder="Type, then Enter"
      {...props}
      value={[value].flat().map(String)}
      error={error}
      onChange={set}
    />
  );
}

interface ChipsProps {
  label: string;
  choices: Choices;
  error?: ReactNode;
}

function Chips({
  label,
  choices,
  error,
  multiple,
  children,
}: ChipsProps & { multiple?: boolean; children: (chips: ReactNode) => ReactNode }) {
  const chips = options(choices).map(({ value, label }) => (
    <Chip key={value} value={value} radius="md" icon={null} classNames={{ label: classes.chip }}>
      {label}
    </Chip>
  ));
  return (
    <Input.Wrapper label={label} labelElement="div" error={error}>
      <Group gap={6} mt={2} role={multiple ? "group" : "radiogroup"} aria-label={label}>
        {children(chips)}
      </Group>
    </Input.Wrapper>
  );
}

/** Chips that choose which fields the form shows next. */
export function ModeChips<Mode extends string>({
  value,
  onChange,
  ...props
}: ChipsProps & { value: Mode; onChange: (mode: Mode) => void }) {
  return (
    <Chips {...props}>
      {(chips) => (
        <Chip.Group value={value} onChange={(mode) => onChange(mode)}>
          {chips}
        </Chip.Group>
      )}
    </Chips>
  );
}

export function ChipsField({
  path,
  fallback = [],
  numeric,
  ...props
}: FieldProps & { choices: Choices; fallback?: string[]; numeric?: boolean }) {
  const { value = fallback, set, error } = useField<(string | number)[]>(path);
  return (
    <Chips {...props} error={error} multiple>
      {(chips) => (
        <Chip.Group
          multiple
          value={value.map(String)}
          onChange={(chosen) => set(numeric ? chosen.map(Number) : chosen)}
        >
          {chips}
        </Chip.Group>
      )}
    </Chips>
  );
}

export function Section({ title, children }: { title: string; children: ReactNode }) {
  return (
    <Stack gap="sm" className={classes.section}>
      <Title order={2}>{title}</Title>
      {children}
    </Stack>
  );
}

/** A secret field, whose value the server never returns. `kept` says that a value is stored. */
export function HiddenField({ kept, ...props }: FieldProps & { kept?: boolean }) {
  const { set } = useFormContext();
  // A typed value replaces the environment variable that was named for this field.
  const typed = () => set(`${spell(props.path)}_env`, undefined);
  return (
    <TextField
      {...props}
      type="password"
      onInput={typed}
      autoComplete="new-password"
      placeholder={kept ? "Leave it empty to keep it" : undefined}
    />
  );
}
