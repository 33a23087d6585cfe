import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData, useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { answer, api } from "./client";
import { parseJson } from "./json";
import type { GetPath, Got, Item, Params } from "./types";

interface Options {
  enabled?: boolean;
  /** Keeps showing the previous data while the data for new parameters loads. */
  smooth?: boolean;
}

type LooseGet = (path: string, init: object) => Promise<{ data?: unknown }>;

const fetchJson = (path: string, params?: object, signal?: AbortSignal) =>
  answer((api.GET as LooseGet)(path, { params, signal }));

export function get<P extends GetPath>(path: P, params?: Params<P>, signal?: AbortSignal) {
  return fetchJson(path, params, signal) as Promise<Got<P>>;
}

/** A query's key starts with its route, by which `live.ts` knows when it is stale. */
export function useGet<P extends GetPath>(path: P, params?: Params<P>, options: Options = {}) {
  return useQuery<Got<P>>({
    queryKey: [path, params],
    queryFn: ({ signal }) => get(path, params, signal),
    enabled: options.enabled,
    placeholderData: options.smooth ? (previous) => previous : undefined,
  });
}

export function useList<P extends GetPath>(path: P, params?: Params<P>, options: Options = {}) {
  return useInfiniteQuery({
    queryKey: [path, params, "pages"],
    queryFn: async ({ pageParam: cursor, signal }) => {
      const query = { limit: 50, ...params?.query, cursor };
      const page = await fetchJson(path, { ...params, query }, signal);
      return page as { items: Item<P>[]; next?: string | null };
    },
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page.next,
    select: ({ pages }) => pages.flatMap((page) => page.items),
    enabled: options.enabled,
    placeholderData: options.smooth ? keepPreviousData : undefined,
  });
}

export type ListQuery<P extends GetPath> = ReturnType<typeof useList<P>>;

/**
 * Sends what is being typed to a preview route, debounced. `behind` means that the answer is for
 * older input.
 */
export function usePreview<Input, T>(
  route: string,
  input: Input,
  ask: (input: Input) => Promise<{ data?: T }>,
) {
  const typed = JSON.stringify(input);
  const [settled] = useDebouncedValue(typed, 150);
  const query = useQuery<T>({
    queryKey: [route, settled],
    queryFn: () => answer(ask(parseJson(settled) as Input)),
    placeholderData: (previous) => previous,
    gcTime: 10_000,
  });
  return { query, behind: typed !== settled || query.isPlaceholderData };
}
