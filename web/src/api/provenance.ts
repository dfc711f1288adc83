// The replies about stamped rows. docs/row-provenance.md describes them.

import type { SWRConfiguration } from "swr";
import { api, getText, useApi, type ApiError } from "./client";
import type { Input, ParentVersion } from "./records";

export type Value = string | number | boolean | null;
export type Key = Record<string, Value>;

export interface FieldLineage {
  transformation: string | null;
  expression: string | null;
  inputs: Input[] | null;
}

export interface Change extends FieldLineage {
  origin: "statement" | "purged" | "outside" | "unrecorded" | "before_stamping" | "hidden";
  explanation: string | null;
  query_id: string | null;
  operation: "insert" | "update" | "delete" | "truncate" | "move" | null;
  written_at: string | null;
  user_question: string | null;
  agent_pipeline: string[];
  source: string | null;
  note: string | null;
  column_note: string | null;
  possible: FieldLineage[];
  via: string | null;
  parents: ParentVersion[];
  old?: Value;
  new?: Value;
}

export interface Field extends Change {
  since: string | null;
  history: Change[];
  history_total: number;
  next_cursor: string | null;
  maybe_rewritten?: boolean;
}

export interface Row {
  dataset: string;
  key: Key;
  key_columns: string[];
  columns: string[];
  deleted: boolean | null;
  keeps_values: boolean;
  fields: Record<string, Field>;
  earlier_rows: { stamp: string; written_at: string }[];
}

export interface RowPage {
  rows: { dataset: string; key: Key; columns: string[]; operation: string; stamp: string }[];
  counts: Record<string, number>;
}

export interface StampedTable {
  dataset: string;
  key_columns: string[];
  keeps_values: boolean;
  stamped_since: string;
}

export interface StampedTables {
  tables: StampedTable[];
  warnings: string[];
  readers: Record<string, string>;
}

export function useProvenance<T>(url: string | null, options?: SWRConfiguration<T, ApiError>) {
  return useApi<T>(url, { fetcher: getExactly<T>, ...options });
}

export const useStampedTables = (wanted = true) =>
  useApi<StampedTables>(wanted ? api("provenance/tables", { lenient: true }) : null);

export const getExactly = async <T>(url: string): Promise<T> => JSON.parse(await getText(url), exactly);

/** A bigint stays as its digits. As a number it would be rounded, and would name another row. */
function exactly(_name: string, value: unknown, context?: { source?: string }): unknown {
  return typeof value === "number" && !Number.isSafeInteger(value) ? (context?.source ?? value) : value;
}
