/**
 * Keeps unsaved work in the browser, for the person who typed it.
 *
 * A draft is written twice. The tab's own copy is read first, so that two tabs with the same form do
 * not overwrite each other. The shared copy serves a new tab, or a browser that has been closed.
 */

import { use, useState } from "react";
import { API } from "@/api/client";
import { parseJson } from "@/api/json";
import { Me } from "@/api/session";

/** Several installations may share a host, under different paths. */
const PREFIX = `draft:${API}:`;
const KEPT_MS = 7 * 86_400_000;

export interface Draft<T> {
  at: number;
  content: T;
}

/** Storage may be switched off or full. The form then works without drafts. */
function attempt<T>(work: () => T) {
  try {
    return work();
  } catch {
    return undefined;
  }
}

function readFrom<T>(storage: Storage, key: string) {
  const draft = parseJson(storage.getItem(key) ?? "null") as Draft<T> | null;
  return draft && Date.now() - draft.at < KEPT_MS ? draft : undefined;
}

function removeAll(isUnwanted: (storage: Storage, key: string) => boolean) {
  attempt(() => {
    for (const storage of [sessionStorage, localStorage])
      for (const key of Object.keys(storage))
        if (key.startsWith(PREFIX) && isUnwanted(storage, key)) storage.removeItem(key);
  });
}

export const forgetDrafts = () => removeAll(() => true);

export function readDraft<T>(key?: string) {
  if (!key) return;
  removeAll((storage, key) => !readFrom(storage, key));
  return attempt(() => readFrom<T>(sessionStorage, key) ?? readFrom<T>(localStorage, key));
}

/** Stores a draft, or removes it if there is no content. */
export function writeDraft(key: string | undefined, content?: unknown) {
  if (!key) return;
  attempt(() => {
    const text = content !== undefined && JSON.stringify({ at: Date.now(), content });
    for (const storage of [sessionStorage, localStorage]) {
      // If the new draft does not fit, an older one must not come back in its place.
      storage.removeItem(key);
      if (text) attempt(() => storage.setItem(key, text));
    }
  });
}

/** The storage key of the signed-in person's draft with this name. */
export function useDraftKey(name?: string) {
  const me = use(Me);
  return name && me ? `${PREFIX}${me.name}:${name}` : undefined;
}

/** Whether there was a draft when the component mounted, as a reason to open its form at once. */
export function useHasDraft(name: string) {
  const key = useDraftKey(name);
  return useState(() => readDraft(key) !== undefined)[0];
}
