/**
 * Gives each `POST` an `Idempotency-Key`. If its answer is lost, the next try sends the same key,
 * even after a reload, and the server answers without acting again.
 */

import { readSessionStorageValue } from "@mantine/hooks";
import { notifications } from "@mantine/notifications";
import type { Middleware } from "openapi-fetch";
import { API, ApiError } from "./client";

const HEADER = "Idempotency-Key";
/** After this long, the same request counts as a new one. */
const RETRY_MS = 10 * 60_000;
/** Routes that change nothing, or only set a state. Repeating them does no harm. */
const REPEATABLE = /^\/(preview|session|me)\b|[/-](preview|plan|pause|resume|unpause|read)$/;
/** These statuses do not tell whether an earlier try was carried out. */
const isInconclusive = (status: number) => status >= 500 || [401, 408, 429].includes(status);

const NO_ANSWER = "The server’s answer broke off. It is safe to try again.";
const CHANGED_MEANWHILE =
  "Your earlier try had arrived, with the values that it had then. Nothing more was done. Try again only if you want this as well.";

const STORAGE_KEY = `unanswered:${API}`;
const inFlight = new Set<string>();
/** For each URL, the key of the latest request that has had no answer, and when that was sent. */
const unanswered =
  readSessionStorageValue<Record<string, { key: string; at: number } | undefined>>({
    key: STORAGE_KEY,
  }) ?? {};

function remember({ url }: Request, key?: string) {
  unanswered[url] = key ? { key, at: Date.now() } : undefined;
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(unanswered));
  } catch {
    // Storage may be switched off or full. The keys then last until a reload.
  }
}

function keyFor({ url }: Request) {
  const last = unanswered[url];
  if (last && !inFlight.has(last.key) && Date.now() - last.at < RETRY_MS) return last.key;
  // `crypto.randomUUID` exists only on https.
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

export const once: Middleware = {
  onRequest({ request, schemaPath }) {
    if (request.method !== "POST" || REPEATABLE.test(schemaPath)) return;
    const key = keyFor(request);
    inFlight.add(key);
    remember(request, key);
    request.headers.set(HEADER, key);
  },
  onError: ({ request }) => void inFlight.delete(request.headers.get(HEADER) ?? ""),
  async onResponse({ request, response }) {
    const key = request.headers.get(HEADER);
    if (!key) return;
    // The connection can also break in the middle of the body.
    const body = await response
      .clone()
      .text()
      .catch(() => null);
    inFlight.delete(key);
    if (body === null) throw new ApiError(NO_ANSWER);
    if (isInconclusive(response.status)) return;
    remember(request);
    if (response.status === 422 && body.includes('"code":"idempotency_key"'))
      throw new ApiError(CHANGED_MEANWHILE, 409);
    if (response.headers.has("Idempotent-Replayed"))
      notifications.show({
        message: "Your earlier try had arrived, so nothing was done twice.",
        role: "status",
      });
  },
};
