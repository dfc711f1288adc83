import useSWR, { type SWRConfiguration } from "swr";
import { nameOf, typeOf } from "../lib/names";
import { search, type Values } from "../lib/route";
import { currentToken, signOut } from "./session";

export const UNREACHABLE = 0;
export const UNDRAWABLE = -1;
export const PENDING = 202;
export const RETRY_MILLISECONDS = 2000;

export class ApiError extends Error {
  constructor(
    readonly status: number,
    detail: string,
    readonly suggestions: string[] = [],
    readonly renamedTo: string | null = null, // the present id of the node that was asked for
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

export async function getText(url: string): Promise<string> {
  const token = currentToken();
  let response: Response, text: string;
  try {
    response = await fetch(url, { headers: { Authorization: `Bearer ${token}` } });
    text = await response.text();
  } catch {
    throw new ApiError(UNREACHABLE, "Check that the gateway is running.");
  }
  if (response.status === 200) return text;
  const error = problem(response, text);
  if (error.status === 401 && token === currentToken()) signOut(error.message);
  throw error;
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
  const { detail, suggestions, renamed_to } = JSON.parse(text);
  return new ApiError(response.status, detail, suggestions, renamed_to);
}
