/**
 * Fields that search a list. Text that was typed but not picked counts if it names a choice
 * exactly. Otherwise it stays in the field and blocks the save.
 */

import {
  Autocomplete,
  MultiSelect,
  Select,
  type ComboboxItem,
  type OptionsFilter,
} from "@mantine/core";
import type { FieldProps } from "./fields";
import { useField } from "./Form";

/** `keywords` are further words that a search finds the choice by. */
type Choice = ComboboxItem & { keywords?: string };

/** Choices that have the text as a whole word come first, so that "USA" leads with the country. */
const filter: OptionsFilter = ({ options, search, limit }) => {
  const wanted = search.trim().toLowerCase();
  const known = ({ label, keywords = "" }: Choice) => ` ${label} ${keywords} `.toLowerCase();
  const found = (options as Choice[]).filter((choice) => known(choice).includes(wanted));
  const rank = (choice: Choice) =>
    Number(!choice.keywords || !known(choice).includes(` ${wanted} `));
  return found.sort((a, b) => rank(a) - rank(b)).slice(0, limit);
};

const SEARCH = {
  filter,
  searchable: true,
  limit: 60,
  selectFirstOptionOnChange: true,
  nothingFoundMessage: "Nothing found",
  withAsterisk: false,
};
const NOT_PICKED = "Choose from the list, or clear this text.";

/** The chosen values stay among the options, even if the server does not list them. */
function including(chosen: string[], items: ComboboxItem[]) {
  const unlisted = chosen.filter((value) => !items.some((item) => item.value === value));
  return [...unlisted.map((value) => ({ value, label: value })), ...items];
}

/** The one choice that the text names. Letter case counts only where it tells two apart. */
function namedBy(text: string | undefined, items: ComboboxItem[]) {
  const wanted = text?.trim();
  const found = items.filter(({ value, label }) =>
    [value, label].some((name) => name.toLowerCase() === wanted?.toLowerCase()),
  );
  return (found.length === 1 ? found[0] : found.find(({ value }) => value === wanted))?.value;
}

interface PickProps extends FieldProps {
  items?: Choice[];
}

/** `offerNew` labels a last option, which takes the typed text as the value. */
export function PickOne({
  path,
  items = [],
  offerNew,
  ...props
}: PickProps & { offerNew?: (text: string) => string }) {
  const { value, set, unread, setUnread, error } = useField<string>(path);
  const data = including(value ? [value] : [], items);
  const named = namedBy(unread, data);
  const text = unread?.trim();
  const offered = offerNew && text && !named ? [{ value: text, label: offerNew(text) }] : [];
  return (
    <Select
      {...SEARCH}
      {...props}
      allowDeselect={false}
      data={[...data, ...offered]}
      value={value ?? null}
      searchValue={unread ?? data.find((item) => item.value === value)?.label ?? ""}
      error={error}
      onFocus={(event) => event.target.select()}
      onInput={({ currentTarget: { value: text } }) =>
        text ? setUnread(text, NOT_PICKED) : set(undefined)
      }
      onOptionSubmit={set}
      onBlur={() => named && set(named)}
    />
  );
}

/** `fallback` is the list that applies while nothing has been chosen. */
export function PickMany({
  path,
  items = [],
  fallback = [],
  ...props
}: PickProps & { fallback?: string[] }) {
  const { value = fallback, set, unread, setUnread, error } = useField<string[]>(path);
  const choose = (chosen: string[]) => set(chosen.length || fallback.length ? chosen : undefined);
  const data = including(value, items);
  const named = namedBy(unread, data);
  return (
    <MultiSelect
      {...SEARCH}
      {...props}
      hidePickedOptions
      data={data}
      value={value}
      searchValue={unread ?? ""}
      error={error}
      onInput={({ currentTarget: { value: text } }) =>
        text ? setUnread(text, NOT_PICKED) : set(value === fallback ? undefined : value)
      }
      onChange={choose}
      onBlur={() => named && choose([...new Set([...value, named])])}
    />
  );
}

/** Any text is a value. The list only helps. */
export function Suggest({ path, suggestions, ...props }: FieldProps & { suggestions?: string[] }) {
  const { value = "", set, error } = useField<string>(path);
  return (
    <Autocomplete
      withAsterisk={false}
      {...props}
      limit={60}
      data={[...new Set(suggestions)]}
      value={value}
      error={error}
      onChange={(text) => set(text || undefined)}
    />
  );
}
