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

// A browser may refuse storage. What would be kept then lasts until the page is reloaded.

export function recall(name: string): string | null {
  try {
    return localStorage.getItem(`lineage.${name}`);
  } catch {
    return null;
  }
}

export function remember(name: string, value: string | null) {
  try {
    if (value === null) localStorage.removeItem(`lineage.${name}`);
    else localStorage.setItem(`lineage.${name}`, value);
  } catch {}
}
