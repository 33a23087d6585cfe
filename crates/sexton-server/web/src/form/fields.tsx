import {
  Box,
  Checkbox,
  Chip,
  Group,
  Input,
  NativeSelect,
  Stack,
  Title,
  Switch,
  TagsInput,
  Textarea,
  TextInput,
  type TextInputProps,
} from "@mantine/core";
import { useState, type ReactNode } from "react";
import type { BigInteger } from "@/api/json";
import { number, words } from "@/lib/format";
import classes from "./form.module.css";
import { useField, useFormContext } from "./Form";
import { readNumber } from "./numbers";
import { isSame, readAt, spell, type Path } from "./paths";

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

interface TextProps extends FieldProps {
  /** Keeps the text out of the browser's storage. A password is always secret. */
  secret?: boolean;
}

export function TextField({ path, secret, ...props }: TextProps & TextInputProps) {
  const {
    value = "",
    set,
    unread,
    setUnread,
    error,
  } = useField<string>(path, {
    secret: secret ?? props.type === "password",
  });
  return (
    <TextInput
      withAsterisk={false}
      {...props}
      value={value}
      error={error}
      onChange={(event) => set(event.target.value || undefined)}
      // The browser reports a half-typed date or time as empty.
      onBlur={({ target }) => {
        if (target.validity.badInput) setUnread("", "Finish this date or time, or clear it.");
        else if (unread !== undefined) set(target.value || undefined);
      }}
    />
  );
}

export function LongTextField({ path, secret, ...props }: TextProps) {
  const { value = "", set, error } = useField<string>(path, { secret });
  return (
    <Textarea
      withAsterisk={false}
      {...props}
      rows={4}
      resize="vertical"
      spellCheck={false}
      autoComplete="off"
      classNames={{ input: classes.code }}
      value={value}
      error={error}
      onChange={(event) => set(event.target.value || undefined)}
    />
  );
}

interface NumberProps extends FieldProps, Omit<TextInputProps, keyof FieldProps> {
  allowDecimal?: boolean;
  /** These limits are only shown. The server enforces them. */
  min?: number;
  max?: number;
}

/** A text field, because a number input drops the characters that it does not expect. */
export function NumberField({ path, description, allowDecimal, min, max, ...props }: NumberProps) {
  const { value, set, unread, setUnread, error } = useField<number | BigInteger>(path);
  // "1,000.50" stays on screen as it was typed.
  const [typed, setTyped] = useState("");
  const change = (text: string) => {
    const { value, problem } = readNumber(text, allowDecimal);
    setTyped(text);
    if (problem) setUnread(text, problem);
    else set(value);
  };
  const isCurrent = isSame(readNumber(typed, allowDecimal), { value });
  const limits =
    min === undefined
      ? ""
      : max === undefined
        ? `${number(min)} or more.`
        : `${number(min)} to ${number(max)}.`;
  return (
    <TextInput
      withAsterisk={false}
      autoComplete="off"
      // A phone's keypad for numbers has no minus sign.
      inputMode={min === undefined || min < 0 ? "text" : allowDecimal ? "decimal" : "numeric"}
      {...props}
      description={
        (description ?? limits) && (
          <>
            {limits} {description}
          </>
        )
      }
      value={unread ?? (isCurrent ? typed : String(value ?? ""))}
      error={error}
      onChange={(event) => change(event.target.value)}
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
      withAsterisk={false}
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

/** Only Enter or a pasted line break ends an item, so an item may hold commas. */
export function ListField({ path, ...props }: FieldProps) {
  const { value = [], set, error } = useField<string | string[]>(path);
  return (
    <TagsInput
      placeholder="Type, then Enter"
      splitChars={["\n"]}
      allowDuplicates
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

/** A checkbox for each choice. The value lists those that are ticked. */
export function TicksField({ path, choices, ...props }: FieldProps & { choices: Choices }) {
  const { value = [], set, error } = useField<string[]>(path);
  return (
    <Checkbox.Group {...props} value={value} error={error} onChange={set}>
      <Stack gap="xs" mt={4} mb={8}>
        {options(choices).map((choice) => (
          <Checkbox key={choice.value} {...choice} />
        ))}
      </Stack>
    </Checkbox.Group>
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

interface HiddenProps extends FieldProps {
  /** Whether a value is stored. */
  kept?: boolean;
  /** Offers to remove the stored value. */
  optional?: boolean;
  /** The value has several lines, which a password field would join. */
  long?: boolean;
}

/** A secret field, whose value the server never returns. Empty keeps it, and null removes it. */
export function HiddenField({ kept, optional, long, ...props }: HiddenProps) {
  const { values, set } = useFormContext();
  const removed = readAt(values, props.path) === null;
  // A typed value replaces the environment variable that was named for this field.
  const typed = () => set(`${spell(props.path)}_env`, undefined);
  const placeholder = kept && !removed ? "Leave it empty to keep it" : undefined;
  return (
    <Stack gap={6}>
      {long ? (
        <LongTextField {...props} secret placeholder={placeholder} />
      ) : (
        <TextField
          {...props}
          type="password"
          onInput={typed}
          autoComplete="new-password"
          placeholder={placeholder}
        />
      )}
      {kept && optional && (
        <Checkbox
          size="xs"
          label={`Remove the stored ${props.label.replace(/^[A-Z](?=[a-z])/, (first) => first.toLowerCase())}`}
          checked={removed}
          onChange={(event) => set(props.path, event.target.checked ? null : undefined)}
        />
      )}
    </Stack>
  );
}
