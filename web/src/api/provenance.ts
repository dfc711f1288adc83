// The replies about stamped rows. docs/row-provenance.md describes them.

import { getText, useApi } from "./client";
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
  history_truncated: boolean;
}

export interface Row {
  dataset: string;
  key: Key;
  deleted: boolean | null;
  keeps_values: boolean;
  fields: Record<string, Field>;
  earlier_rows: { stamp: string; written_at: string }[];
}

export interface RowPage {
  rows: { dataset: string; key: Key; columns: string[]; operation: string; stamp: string }[];
  next_cursor: string | null;
}

export interface StampedTable {
  dataset: string;
  key_columns: string[];
  keeps_values: boolean;
  stamped_since: string;
}

export function useProvenance<T>(url: string | null) {
  return useApi<T>(url, {
    fetcher: getExactly,
  });
}

const getExactly = async (url: string) => JSON.parse(await getText(url), exactly);

/** A bigint stays as its digits. As a number it would be rounded, and would name another row. */
function exactly(_name: string, value: unknown, context?: { source?: string }): unknown {
  return typeof value === "number" && !Number.isSafeInteger(value) ? (context?.source ?? value) : value;
}
