import { useDocumentVisibility } from "@mantine/hooks";
import { useEffect, useState } from "react";
import { API, queries } from "./client";

/** The routes whose answers each topic of the event stream can change. */
const TOPICS: Record<string, RegExp> = {
  runs: /^\/(runs|triggers|overview|timeline|allowances|usage|nodes)|^\/workflows(\/\{name\}(\/(triggers|why).*)?)?$/,
  logs: /\/logs$/,
  workflows: /^\/(workflows|triggers|projects|runs|overview|timeline)/,
  notifications: /^\/(notifications|messages|targets)/,
  settings: /^\/(?!runs|zones|workflow-schema|trigger-options)/,
};

/** The least time between two refreshes of a query, in ms. It is longer for costly routes. */
const leastGap = (route: string) =>
  /^\/(overview|timeline|usage)/.test(route) ? 3000 : route.endsWith("/logs") ? 250 : 750;
/**
 * After a refresh, a query waits this many times its duration, so that an open page costs a busy
 * server little.
 */
const REST = 8;
const RECONNECT_MS = 3000;

/**
 * Refreshes the page's queries when the event stream reports a change. Returns whether the stream
 * is connected.
 */
export function useLive() {
  // A browser has only six connections to a server, so hidden tabs give theirs up.
  const visible = useDocumentVisibility() === "visible";
  const [connected, setConnected] = useState(true);
  const [attempt, setAttempt] = useState(0);

  useEffect(() => {
    if (!visible) return;
    const source = new EventSource(`${API}/events`);
    const cache = queries.getQueryCache();
    const stale = new Set<string>();
    const took = new WeakMap<object, number>();
    let retry: number | undefined;

    const refresh = setInterval(() => {
      for (const hash of stale) {
        const query = cache.get(hash);
        if (query?.isActive()) {
          const { fetchStatus, dataUpdatedAt, errorUpdatedAt } = query.state;
          const age = Date.now() - Math.max(dataUpdatedAt, errorUpdatedAt);
          // A request in flight may have been answered before the change, so the query stays stale.
          if (fetchStatus !== "idle") continue;
          if (age < Math.max(leastGap(String(query.queryKey[0])), REST * (took.get(query) ?? 0)))
            continue;
          const began = Date.now();
          void queries
            .refetchQueries({ queryKey: query.queryKey, exact: true })
            .then(() => took.set(query, Math.min(Date.now() - began, 5000)));
        }
        stale.delete(hash);
      }
    }, 125);

    source.addEventListener("change", ({ data }: MessageEvent<string>) => {
      const { topics } = JSON.parse(data) as { topics: string[] };
      for (const { queryKey, queryHash } of cache.getAll()) {
        if (topics.some((topic) => TOPICS[topic]?.test(String(queryKey[0])))) stale.add(queryHash);
      }
    });
    source.addEventListener(
      "signed_out",
      () => void queries.invalidateQueries({ queryKey: ["/me"] }),
    );
    source.onopen = () => setConnected(true);
    source.onerror = () => {
      source.close();
      setConnected(false);
      retry = window.setTimeout(() => {
        void queries.invalidateQueries({ queryKey: ["/me"] });
        setAttempt(attempt + 1);
      }, RECONNECT_MS);
    };
    return () => {
      source.close();
      clearInterval(refresh);
      clearTimeout(retry);
    };
  }, [visible, attempt]);

  return connected;
}
