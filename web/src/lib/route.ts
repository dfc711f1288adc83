// A view's whole state is in the fragment, `#/VIEW/ID?PARAMS`, so that any address can be shared.

import { useEffect, useMemo, useSyncExternalStore } from "react";

export interface Route {
  view: string;
  id: string;
  params: URLSearchParams;
}

export type Values = Record<string, string | number | boolean | string[] | null | undefined>;

/** `?a=1&b=2`. An empty value removes its name from `base`, and a list repeats it. */
export function search(values: Values, base?: URLSearchParams): string {
  const params = new URLSearchParams(base);
  for (const [name, value] of Object.entries(values)) {
    params.delete(name);
    for (const item of [value ?? ""].flat()) if (item !== "") params.append(name, String(item));
  }
  return params.size > 0 ? `?${params}` : "";
}

export const href = (view: string, values: Values = {}) => `#/${view}${search(values)}`;
export const queryHref = (id: string, values: Values = {}) => href(`query/${encodeURIComponent(id)}`, values);
export const nodeHref = (node: string) => href("graph", { focus: node, node });
export const answerHref = (id: string) => href(`answer/${encodeURIComponent(id)}`);
export const affectedHref = (id: string) => href(`affected/${encodeURIComponent(id)}`);
export const compareHref = (a: string, b?: string) => href("compare", { a, b });

/** Of a column's name, or of a tag. */
export const auditHref = (subject: { column: string } | { tag: string }) => href("audit", subject);

/** The present address with some parameters changed. */
export function changed(values: Values): string {
  const [path, params] = split(location.hash);
  return (path || "#/") + search(values, params);
}

/** Changes the address without adding to the history, as typing and choosing should. */
export function update(values: Values) {
  history.replaceState(history.state, "", changed(values));
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/** Changes the address as a link would, so that Back undoes it. */
export function go(values: Values) {
  location.hash = changed(values);
}

/** The values that an address gives to these names. */
export function picked(params: URLSearchParams, names: string[]): Values {
  return Object.fromEntries(names.map((name) => [name, params.get(name)]));
}

export function useRoute(): Route {
  const hash = useSyncExternalStore(subscribe, () => location.hash);
  return useMemo(() => parse(hash), [hash]);
}

export function useTitle(title: string) {
  useEffect(() => {
    document.title = `${title.slice(0, 80)} · Lineage Gateway`;
  }, [title]);
}

export function split(hash: string): [string, URLSearchParams] {
  const [path = "", ...rest] = hash.split("?");
  return [path, new URLSearchParams(rest.join("?"))];
}

function parse(hash: string): Route {
  const [path, params] = split(hash);
  const [, view, ...id] = path.split("/");
  return { view: view || "activity", id: decoded(id.join("/")), params };
}

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function subscribe(listener: () => void) {
  addEventListener("hashchange", listener);
  return () => removeEventListener("hashchange", listener);
}
