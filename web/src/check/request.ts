// A check's request is its address. A migration that is too long for that stays in the tab, under a number.

import { go } from "../lib/route";
import { recallInTab, rememberInTab } from "../lib/store";

const LONGEST_IN_ADDRESS = 16_000;

export const OPTIONS = {
  upstream: { label: "Upstream", hint: "the one that fits" },
  database: { label: "Database", hint: "the one that fits" },
  search_path: { label: "Search path", hint: "the database’s" },
  since: { label: "Only statements since", hint: "any time, or 30d" },
};

export type Asked = Record<"sql" | keyof typeof OPTIONS, string>;

let kept: { name: string; sql: string } | null = JSON.parse(recallInTab("migration") ?? "null");

export const isOnlyInTab = (params: URLSearchParams) => params.has("kept");

export function askedIn(params: URLSearchParams): Asked {
  const sql = (kept && kept.name === params.get("kept") ? kept.sql : params.get("sql")) ?? "";
  return { sql, ...Object.fromEntries(Object.keys(OPTIONS).map((name) => [name, params.get(name) ?? ""])) } as Asked;
}

export function ask(asked: Asked) {
  if (asked.sql.length <= LONGEST_IN_ADDRESS) return go({ ...asked, kept: null, all: null });
  kept = { name: `${Date.now()}`, sql: asked.sql };
  rememberInTab("migration", JSON.stringify(kept));
  go({ ...asked, sql: null, kept: kept.name, all: null });
}
