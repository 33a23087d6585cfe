/**
 * Keeps unsaved work in the browser, for the person who typed it.
 *
 * It is written twice. The tab's own copy is read first, so that two tabs with the same form do
 * not overwrite each other. The shared copy serves a new tab, or a browser that has been closed.
 */

import { use, useState } from "react";
import { API } from "@/api/client";
import { parseJson } from "@/api/json";
import { Me } from "@/api/session";

/** Several installations may share a host, under different paths. */
const PREFIX = `draft:${API}:`;
const KEPT_MS = 7 * 86_400_000;

interface Unsaved<T> {
  at: number;
  content: T;
}

/** Storage may be switched off or full. The form then works without it. */
function attempt<T>(work: () => T) {
  try {
    return work();
  } catch {
    return undefined;
  }
}

function readFrom<T>(storage: Storage, key: string) {
  const kept = parseJson(storage.getItem(key) ?? "null") as Unsaved<T> | null;
  return kept && Date.now() - kept.at < KEPT_MS ? kept : undefined;
}

function removeAll(isUnwanted: (storage: Storage, key: string) => boolean) {
  attempt(() => {
    for (const storage of [sessionStorage, localStorage])
      for (const key of Object.keys(storage))
        if (key.startsWith(PREFIX) && isUnwanted(storage, key)) storage.removeItem(key);
  });
}

// Only a tab itself can reach its own copies.
const otherTabs = new BroadcastChannel(PREFIX);
otherTabs.onmessage = () => removeAll(() => true);

export function forgetUnsaved() {
  removeAll(() => true);
  otherTabs.postMessage("forget");
}

export function readUnsaved<T>(key?: string) {
  if (!key) return;
  removeAll((storage, key) => !readFrom(storage, key));
  return attempt(() => readFrom<T>(sessionStorage, key) ?? readFrom<T>(localStorage, key));
}

/** Stores the work, or removes it if there is no content. */
export function writeUnsaved(key: string | undefined, content?: unknown) {
  if (!key) return;
  attempt(() => {
    const text = content !== undefined && JSON.stringify({ at: Date.now(), content });
    for (const storage of [sessionStorage, localStorage]) {
      // If the new work does not fit, older work must not come back in its place.
      storage.removeItem(key);
      if (text) attempt(() => storage.setItem(key, text));
    }
  });
}

/** The storage key of the signed-in person's unsaved work with this name. */
export function useUnsavedKey(name?: string) {
  const me = use(Me);
  return name && me ? `${PREFIX}${me.name}:${name}` : undefined;
}

/** Whether there was unsaved work when the component mounted, so that its form opens at once. */
export function useHasUnsaved(name: string) {
  const key = useUnsavedKey(name);
  return useState(() => readUnsaved(key) !== undefined)[0];
}
