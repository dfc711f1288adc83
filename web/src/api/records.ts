// The parts of a record that the page reads. docs/api.md describes them.

export type Status = "running" | "ok" | "error" | "skipped" | "unknown";

export interface Input {
  dataset: string;
  table: string;
  column: string;
}

export interface Output {
  output: string;
  kind: "direct" | "aggregation" | "window" | "derived" | "constant";
  transformation: string | null;
  expression?: string | null;
  inputs: Input[];
}

export interface Source {
  table: string;
  dataset: string;
  columns_read: string[];
  filter_columns: string[];
  join_columns: string[];
  group_columns: string[];
  sort_columns: string[];
}

export interface Target {
  table: string;
  dataset: string;
  operation: string;
  version?: number | null;
  temporary?: boolean;
}

export interface Pin {
  dataset: string;
  version: number;
  concurrent?: boolean;
}

export interface Labelled {
  query_id: string;
  timestamp: string;
  kind: string;
  target: Target | null;
  agent_pipeline: string[];
  user_question: string | null;
  consumer: string | null;
}

export interface Statement extends Labelled {
  query: { sql: string; dialect: "postgres" | "trino" };
  upstream_tables: string[];
  coverage: "complete" | "partial" | "opaque";
  check: "matches" | "mismatch" | "unchecked";
  status: Status;
  transaction: "open" | "committed" | "rolled_back" | "unknown";
  error_code: string | null;
  rows: number | null;
  duration_ms: number | null;
  tenant_id: string;
  session_id: string | null;
  trace_id: string | null;
  user: string;
  user_id: string | null;
  note: string | null;
  source: string | null;
  upstream: string;
  database: string | null;
}

export interface QueryRecord extends Statement {
  column_lineage: Output[];
  returning: Output[];
  writes: (Target & { column_lineage: Output[] })[];
  sources: Source[];
  joins: { type: string; left: Input; right: Input }[];
  transformations: { type: string; expression?: string | null }[];
  view_datasets: string[];
  gaps: { code: string; detail: string }[];
  labels: Record<string, string>;
  label_errors: string[];
  parents: Pin[];
  source_lineage: { dataset: string; first: number; last: number }[];
  downstream_consumers: Labelled[];
  downstream_consumers_truncated: boolean;
  other_executions?: string[];
}

export interface StatementPage {
  queries: Statement[];
  next_cursor: string | null;
}
