// The graph's replies. docs/graph.md describes them.

import type { Summary } from "./records";

export type Verdict = "checked" | "complete" | "partial" | "opaque" | "mismatch";
export type Authority = "authoritative" | "derived" | "undeclared";
export type NodeType =
  | "source"
  | "dataset"
  | "column"
  | "derivation"
  | "routine"
  | "question"
  | "agent"
  | "dashboard"
  | "model"
  | "feature_view"
  | "test"
  | "entity";

export interface Freshness {
  state: "fresh" | "stale" | "unknown";
  last_write: string | null;
  rows: number | null;
  query_id: string | null;
  outdated: boolean;
}

/** A gap behind a verdict, or something that an impact could not see into. */
export interface Unknown {
  code: string;
  detail: string;
  query_id?: string | null;
  node?: string;
}

export interface InheritedTag {
  tag: string;
  from: string | null;
}

export interface GraphNode {
  id: string;
  type: NodeType;
  name: string;
  verdict: Verdict | null;
  verdict_reasons: Unknown[];
  verdict_reasons_truncated?: boolean;
  historical: boolean;
  dropped?: boolean;
  last_seen: string | null;
  description: string | null;
  tags: string[];
  inherited_tags?: InheritedTag[];
  column_tags?: string[];
  kind?: string;
  authority?: Authority;
  freshness?: Freshness;
  partition_of?: string | null;
  is_partition?: boolean;
  partitions?: number;
  dataset?: string;
  column?: string;
  data_type?: string | null;
  expression?: string | null;
  operation?: string;
  indirect?: boolean;
}

export interface GraphEdge {
  from: string;
  to: string;
  indirect: boolean;
  shapes_rows: boolean;
  transformation: string | null;
  historical: boolean;
  inferred?: boolean;
  until?: string;
  expression?: string;
  partition?: "to_parent" | "to_child";
  evidence: { runs: number; rows: number; failures: number; definition_only: boolean };
}

export interface Graph {
  nodes: GraphNode[];
  edges: GraphEdge[];
  truncated: boolean;
  pending: number;
}

/** A statement that an impact reaches. */
export interface Dependant {
  query_id: string;
  sql: string;
  at: string;
  indirect: boolean;
  test?: boolean;
}

export interface Surroundings extends Graph {
  node: string;
  summary: Partial<Record<NodeType, number>>;
  runs?: Summary[];
  queries?: Dependant[];
  queries_truncated?: boolean;
  writes?: Dependant[];
  writes_truncated?: boolean;
  definitions?: { kind: string; name: string; node: string }[];
  definitions_truncated?: boolean;
  all_tenants?: boolean;
  blind_spots?: Unknown[];
  blind_spots_truncated?: boolean;
}

export interface Hit {
  dataset: string;
  matched: string[];
  matched_columns: string[];
  questions: string[];
  description: string | null;
  tags: string[];
  verdict: Verdict | null;
  inherited_tags: InheritedTag[];
  column_tags: string[];
  historical: boolean;
  dropped?: boolean;
  columns: string[];
  freshness: Freshness;
  authority: Authority;
  evidence: { reads: number; writes: number };
  how_to_query: string;
}

export interface Results<T> {
  results: T[];
  truncated: boolean;
  pending: number;
}

export interface Hits extends Results<Hit> {
  note: string | null; // why they are not ranked by meaning
}
