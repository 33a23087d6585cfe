import { useSearch } from "wouter";
import { currentPath, navigate } from "./base";
import { withQuery } from "./links";

type Filters = Partial<Record<string, string>>;
type SetFilters = (changes: Record<string, string | null | undefined>) => void;

const read = (search: string): Filters => Object.fromEntries(new URLSearchParams(search));

export const setFilters: SetFilters = (changes) =>
  navigate(withQuery(currentPath(), { ...read(location.search), ...changes }), {
    replace: true,
  });

/** A page's filters are kept in its URL, so that a view can be shared. */
export function useFilters(): [Filters, SetFilters] {
  useSearch();
  return [read(location.search), setFilters];
}
