import { useSyncExternalStore } from "react";

/** A value that lives outside React, with a hook that follows it. */
export function createStore<T>(value: T) {
  const listeners = new Set<() => void>();
  const get = () => value;

  function set(next: T) {
    value = next;
    listeners.forEach((listener) => listener());
  }

  function subscribe(listener: () => void) {
    listeners.add(listener);
    return () => void listeners.delete(listener);
  }

  return { get, set, use: () => useSyncExternalStore(subscribe, get) };
}

/** A browser may refuse storage. What would be kept then lasts until the page is reloaded. */
function keptIn(storage: () => Storage) {
  function recall(name: string): string | null {
    try {
      return storage().getItem(`lineage.${name}`);
    } catch {
      return null;
    }
  }

  function remember(name: string, value: string | null) {
    try {
      if (value === null) storage().removeItem(`lineage.${name}`);
      else storage().setItem(`lineage.${name}`, value);
    } catch {}
  }

  return { recall, remember };
}

export const { recall, remember } = keptIn(() => localStorage);
export const { recall: recallInTab, remember: rememberInTab } = keptIn(() => sessionStorage);

export function forgetTab() {
  try {
    for (const key of Object.keys(sessionStorage)) if (key.startsWith("lineage.")) sessionStorage.removeItem(key);
  } catch {}
}
