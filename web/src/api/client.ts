import useSWR, { type SWRConfiguration } from "swr";
import { nameOf, typeOf } from "../lib/names";
import { search, type Values } from "../lib/route";
import { currentToken, dropToken } from "./session";

export const UNREACHABLE = 0;
export const UNDRAWABLE = -1;
export const PENDING = 202;
export const RETRY_MILLISECONDS = 2000;
const PATIENCE_MILLISECONDS = 130_000; // A check may wait for 15 seconds and run for 100.

export class ApiError extends Error {
  constructor(
    readonly status: number,
    detail: string,
    readonly suggestions: string[] = [],
    readonly renamedTo: string | null = null, // the present id of the node that was asked for
    readonly line: number | null = null, // of a migration that is refused
  ) {
    super(detail);
  }

  /** Asking again may cure it. */
  get passing(): boolean {
    return this.status === UNREACHABLE || this.status === PENDING || this.status >= 500;
  }
}

/** Relative, so that the page also works behind a proxy that adds a prefix. */
export const api = (path: string, values: Values = {}) => `api/v1/${path}${search(values)}`;

export function neighbourhood(node: string, values: Values): string {
  return api(`lineage/${encodeURIComponent(typeOf(node) || "dataset")}/${encodeURIComponent(nameOf(node))}`, values);
}

interface Sending<T> {
  read: (response: Response) => Promise<T>;
  token?: string | null;
  json?: Values;
  signal?: AbortSignal | null;
}

/** A request that hangs is given up, so that it can be made again. */
export async function send<T>(url: string, sending: Sending<T>): Promise<T> {
  const { read, json, token = currentToken(), signal = AbortSignal.timeout(PATIENCE_MILLISECONDS) } = sending;
  const headers = { Authorization: `Bearer ${token}`, ...(json && { "Content-Type": "application/json" }) };
  let response: Response, text: string;
  try {
    response = await fetch(url, { headers, signal, ...(json && { method: "POST", body: JSON.stringify(json) }) });
    if (response.status === 200) return await read(response);
    text = await response.text();
  } catch {
    throw new ApiError(UNREACHABLE, "Check that the gateway is running.");
  }
  const error = problem(response, text);
  if (error.status === 401 && token === currentToken()) dropToken(error.message);
  throw error;
}

export const getText = (url: string) => send(url, { read: (response) => response.text() });
export const post = <T>(url: string, json: Values) => send<T>(url, { json, read: (response) => response.json() });

/** A plain link could not carry the token, so the file is fetched first. */
export async function download(url: string, fileName: string) {
  const file = URL.createObjectURL(await send(url, { read: (response) => response.blob(), signal: null }));
  Object.assign(document.createElement("a"), { href: file, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(file), PATIENCE_MILLISECONDS);
}

export const get = async <T>(url: string): Promise<T> => JSON.parse(await getText(url));

export function useApi<T>(url: string | null, options?: SWRConfiguration<T, ApiError>) {
  return useSWR<T, ApiError>(url, options);
}

export const fetching: SWRConfiguration = {
  fetcher: get,
  dedupingInterval: 500,
  revalidateOnFocus: false,
  onErrorRetry(error: ApiError, _key, _config, retry) {
    if (error.passing) setTimeout(retry, RETRY_MILLISECONDS);
  },
};

function problem(response: Response, text: string): ApiError {
  if (response.headers.get("Content-Type") !== "application/problem+json") {
    return new ApiError(response.status, `The reply had the status ${response.status}.`);
  }
  const { detail, suggestions, renamed_to, line } = JSON.parse(text);
  return new ApiError(response.status, detail, suggestions, renamed_to, line);
}
