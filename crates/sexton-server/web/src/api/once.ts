/**
 * Gives each `POST` an `Idempotency-Key`. If its answer is lost, the next try sends the same key,
 * even after a reload, and the server answers without acting again.
 */

import { notifications } from "@mantine/notifications";
import type { Middleware } from "openapi-fetch";
import { ApiError } from "./client";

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

const inFlight = new Set<string>();
const storageKey = ({ url }: Request) => `unanswered ${url}`;

/** `crypto.randomUUID` exists only on https. */
const randomKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

function unansweredKey(request: Request) {
  const [key, at] = sessionStorage.getItem(storageKey(request))?.split(" ") ?? [];
  return key && !inFlight.has(key) && Date.now() - Number(at) < RETRY_MS ? key : undefined;
}

export const once: Middleware = {
  onRequest({ request, schemaPath }) {
    if (request.method !== "POST" || REPEATABLE.test(schemaPath)) return;
    const key = unansweredKey(request) ?? randomKey();
    inFlight.add(key);
    sessionStorage.setItem(storageKey(request), `${key} ${Date.now()}`);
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
    sessionStorage.removeItem(storageKey(request));
    if (response.status === 422 && body.includes('"code":"idempotency_key"'))
      throw new ApiError(CHANGED_MEANWHILE, 409);
    if (response.headers.has("Idempotent-Replayed"))
      notifications.show({
        message: "Your earlier try had arrived, so nothing was done twice.",
        role: "status",
      });
  },
};
