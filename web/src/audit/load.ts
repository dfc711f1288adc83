import useSWR from "swr";
import { api, get, type ApiError } from "../api/client";
import type { Access, Audit } from "../api/records";
import { picked, type Values } from "../lib/route";
import { LIST_FILTERS } from "../ui/OtherFilters";
import { parseTime, PERIOD_PARAMS, timesOf } from "../ui/Period";

const PAGE = 1000;
export const PAGES_AT_A_TIME = 5;

const FILTERS = [...Object.keys(LIST_FILTERS), "how"];

export type How = Access["how"];

/** From the most that a statement can do with a value to the least. */
export const HOWS: Record<How, { label: string; meaning: string }> = {
  returned: { label: "Returned", meaning: "The values, or ones computed from them, reached the client." },
  copied: { label: "Copied", meaning: "The values were written somewhere." },
  used: { label: "Used", meaning: "The values only filtered, joined, grouped or sorted rows, or were counted." },
};

export const HOW_NAMES = Object.keys(HOWS) as How[];

/** The pages that have been read, as one. With a `next_cursor`, there are older accesses. */
export interface Loaded extends Audit {
  since: number; // NaN if the period has no start
  until: number; // NaN if it has no end
  loaded: string;
}

export const requestOf = (params: URLSearchParams): Values => ({ ...picked(params, FILTERS), ...timesOf(params) });

export const pagesOf = (params: URLSearchParams) => Number(params.get("pages")) || PAGES_AT_A_TIME;

export function useAudit(params: URLSearchParams) {
  const key = ["audit", picked(params, [...FILTERS, ...PERIOD_PARAMS]), pagesOf(params)];
  return useSWR<Loaded, ApiError>(key, () => load(params));
}

/** The chart needs more than the one page that the table shows. */
async function load(params: URLSearchParams): Promise<Loaded> {
  const request = requestOf(params);
  const page = (cursor: string | null) => get<Audit>(api("audit", { ...request, limit: PAGE, cursor }));
  const audit = await page(null);
  for (let pages = 1; audit.next_cursor && pages < pagesOf(params); pages++) {
    const { accesses, next_cursor } = await page(audit.next_cursor);
    audit.accesses.push(...accesses);
    audit.next_cursor = next_cursor;
  }
  const [since, until] = [parseTime(`${request.since}`), parseTime(`${request.until}`)];
  return { ...audit, since, until, loaded: new Date().toISOString() };
}

/** One access for each statement: that with the most that it did. */
export function statementsOf(accesses: Access[]): Access[] {
  const found = new Map<string, Access>();
  for (const access of accesses) {
    const other = found.get(access.query_id);
    if (!other || HOW_NAMES.indexOf(access.how) < HOW_NAMES.indexOf(other.how)) found.set(access.query_id, access);
  }
  return [...found.values()];
}
