import { useSearch } from "wouter";
import { navigate } from "wouter/use-browser-location";
import { withQuery } from "./links";

type Filters = Partial<Record<string, string>>;
type SetFilters = (changes: Record<string, string | null | undefined>) => void;

const read = (search: string): Filters => Object.fromEntries(new URLSearchParams(search));

export const setFilters: SetFilters = (changes) =>
  navigate(withQuery(location.pathname, { ...read(location.search), ...changes }), {
    replace: true,
  });

/** What a page shows is kept in its URL, so that it can be shared. */
export function useFilters(): [Filters, SetFilters] {
  useSearch();
  return [read(location.search), setFilters];
}
