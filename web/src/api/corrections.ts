// Why two results differ, and what a write affects. docs/corrections.md describes the replies.

import type { BlindSpot, Summary } from "./records";

export type Aspect =
  | "outputs"
  | "sources"
  | "filters"
  | "joins"
  | "grouping"
  | "literals"
  | "parameters"
  | "role"
  | "settings"
  | "versions";

/** Texts or version numbers, a role's name, or settings by name. */
export type Held = (string | number)[] | string | Record<string, string | null> | null;

export interface WriteBetween {
  version: number;
  query_id: string | null;
  timestamp: string;
  sql?: string;
  rows?: number | null;
  user?: string;
  user_id?: string | null;
  user_question?: string | null;
  note?: string | null;
}

export interface Difference {
  aspect: Aspect;
  a: Held;
  b: Held;
  dataset?: string;
  writes?: WriteBetween[];
  writes_truncated?: boolean;
}

export interface Compared {
  query_id?: string;
  answer_id?: string;
}

export interface Comparison {
  a: Compared;
  b: Compared;
  differences: Difference[];
  blind_spots: BlindSpot[];
}

/** Null stands for whole rows. */
export interface Columns {
  dataset: string;
  columns: string[] | null;
}

export interface AffectedRead extends Summary {
  old_data: Columns[];
  after_fix: boolean;
}

export interface StaleTable extends Columns {
  query_id: string | null;
  written_since: boolean;
}

export interface Affected {
  query_id: string;
  corrected: Columns[];
  queries: AffectedRead[];
  next_cursor: string | null;
  stale: StaleTable[];
  blind_spots: BlindSpot[];
  blind_spots_truncated: boolean;
  pending: number;
  warnings: string[];
}
