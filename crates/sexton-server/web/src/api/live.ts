import { useDocumentVisibility } from "@mantine/hooks";
import { useEffect, useState } from "react";
import { API, queries } from "./client";

/** Routes whose answers never change. */
const FIXED = /^\/(zones|workflow-schema|trigger-options|installation)/;

/** The routes whose answers each topic of the event stream can change. */
const TOPICS: Record<string, RegExp> = {
  runs: /^\/(runs|triggers|overview|timeline|plan|allowances|usage|nodes)|^\/workflows(?!.*\/(versions|changed-files|deploy-preview))/,
  logs: /\/logs$/,
  workflows: /^\/(workflows|triggers|projects|runs|overview|timeline|plan)/,
  notifications: /^\/(notifications|messages|targets|overview|plan)/,
  settings: /^\/(?!runs)/,
};

const isCostly = (route: string) => /^\/(overview|timeline|plan|usage)/.test(route);
/** The least time between two refreshes of a query, in ms. */
const leastGap = (route: string) => (isCostly(route) ? 3000 : route.endsWith("/logs") ? 250 : 750);
/**
 * Routes whose changes are never announced. For refused deliveries that is on purpose: strangers
 * could otherwise make every open page refresh.
 */
const isSilent = (route: string) => /^\/messages|\/refused-deliveries$/.test(route);
/**
 * The most time between two refreshes, in ms. Any answer may change with no event, as when a window
 * opens, a slot is skipped or a node falls silent.
 */
const mostGap = (route: string) => (isSilent(route) ? 3000 : isCostly(route) ? 30_000 : 10_000);
/**
 * After a refresh, a query waits this many times its duration, so that an open page costs a busy
 * server little.
 */
const REST = 8;
const RECONNECT_MS = 3000;

/**
 * Refreshes the page's queries when the event stream reports a change, and as they age. Returns
 * whether the stream is connected.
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
    const stale = new WeakSet<object>();
    const took = new WeakMap<object, number>();
    let retry: number | undefined;

    const refresh = setInterval(() => {
      for (const query of cache.getAll()) {
        const route = String(query.queryKey[0]);
        if (!query.isActive() || query.isStatic() || FIXED.test(route)) continue;
        const { fetchStatus, dataUpdatedAt, errorUpdatedAt } = query.state;
        // A request in flight may have been answered before the change, so the query stays stale.
        if (fetchStatus !== "idle") continue;
        const began = Date.now();
        const gap = stale.has(query) ? leastGap(route) : mostGap(route);
        const age = began - Math.max(dataUpdatedAt, errorUpdatedAt);
        if (age < Math.max(gap, REST * (took.get(query) ?? 0))) continue;
        stale.delete(query);
        void queries
          .refetchQueries({ queryKey: query.queryKey, exact: true })
          .then(() => took.set(query, Math.min(Date.now() - began, 5000)));
      }
    }, 125);

    source.addEventListener("change", ({ data }: MessageEvent<string>) => {
      const { topics } = JSON.parse(data) as { topics: string[] };
      for (const query of cache.getAll()) {
        const route = String(query.queryKey[0]);
        if (topics.some((topic) => TOPICS[topic]?.test(route))) stale.add(query);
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
