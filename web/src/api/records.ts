// `make schemas` writes this file from the classes of lineage/model. docs/api.md describes the members.

export interface Access {
  query_id: string;
  timestamp: string;
  user: string;
  role: string | null;
  user_id: string | null;
  agent_pipeline: string[];
  user_question: string | null;
  rows: number | null;
  column: string | null;
  how: "copied" | "returned" | "used";
  through: (string | null)[];
  status: "error" | "ok" | "running" | "skipped" | "unknown";
  tenant_id: string;
  consumer: string | null;
  answer_id: string | null;
  inferred?: boolean;
}

export interface Answer {
  answer_id: string;
  timestamp: string;
  user_question: string | null;
  agents: string[];
  user_id: string | null;
  session_id: string | null;
  tenants: string[];
  statements: number;
  failures: number;
  datasets: string[];
  coverage: "complete" | "opaque" | "partial";
  truncated: boolean;
  maybe_unrecorded: boolean;
  queries: Summary[];
  sources: AnswerSource[];
  tags: string[];
  citation: string;
}

export interface AnswerSource {
  dataset: string;
  columns: string[];
  versions: number[];
  freshness: ReadFreshness;
}

export interface AnswerSummary {
  answer_id: string;
  timestamp: string;
  user_question: string | null;
  agents: string[];
  user_id: string | null;
  session_id: string | null;
  tenants: string[];
  statements: number;
  failures: number;
  datasets: string[];
  coverage: "complete" | "opaque" | "partial";
  truncated: boolean;
  maybe_unrecorded: boolean;
}

export interface Answers {
  answers: AnswerSummary[];
  next_cursor: string | null;
  pending: number;
  warnings: string[];
}

export interface Audit {
  accesses: Access[];
  next_cursor: string | null;
  blind_spots: BlindSpot[];
  blind_spots_truncated: boolean;
  complete_since: string | null;
  pending: number;
  warnings: string[];
}

export interface BlindSpot {
  code: string;
  detail: string;
  query_id?: string | null;
  node?: string | null;
  line?: number | null;
}

export interface CheckItem {
  agents: string[];
  dashboards: string[];
  consumers: string[];
  user_ids: string[];
  users: string[];
  applications: string[];
  senders_truncated: boolean;
  reason: string;
  line: number | null;
  query_id?: string;
  sql?: string;
  last_run?: string;
  node?: string;
}

export interface CheckResult {
  upstream: string;
  database: string | null;
  breaks: CheckItem[];
  changes: CheckItem[];
  blind_spots: BlindSpot[];
  blind_spots_truncated: boolean;
  statements: number;
  observed_since: string | null;
  pending: number;
}

export interface ColumnLineage {
  output: string;
  kind: "aggregation" | "constant" | "derived" | "direct" | "window";
  transformation: string | null;
  inputs: Input[];
  expression: string | null;
  through?: ViewStep[];
  used_only?: Input[];
  tags?: string[];
}

export interface Consumer {
  query_id: string;
  timestamp: string;
  kind: "catalog" | "ddl" | "other" | "read" | "session" | "write";
  target: Target | null;
  agent_pipeline: string[];
  user_question: string | null;
  consumer: string | null;
}

export interface DatasetVersion {
  version: number;
  query_id: string | null;
  timestamp: string | null;
  late: boolean;
  parents: ParentVersion[];
  source_lineage: SourceVersions[];
  inferred?: boolean;
}

export interface FollowedDefinition {
  kind: "default" | "foreign_key" | "function" | "generated_column" | "policy" | "procedure" | "rule" | "trigger";
  name: string;
}

export interface Gap {
  code: string;
  detail: string;
}

export interface Input {
  table: string;
  column: string;
  schema: string;
  dataset: string;
  fields?: string[];
}

export interface Join {
  type: string;
  left: Input;
  right: Input;
}

export interface ParentVersion {
  dataset: string;
  version: number;
  concurrent?: boolean;
}

export interface Queries {
  queries: Summary[];
  next_cursor: string | null;
  pending: number;
  warnings: string[];
}

export interface QueryText {
  sql: string;
  dialect: "postgres" | "trino";
  truncated?: boolean;
  full_length?: number;
}

export interface ReadFreshness {
  state: "fresh" | "stale" | "unknown";
  last_write: string | null;
  rows: number | null;
  query_id: string | null;
  written_since: boolean;
  outdated: boolean | null;
}

export interface QueryRecord {
  upstream_tables: string[];
  column_lineage: ColumnLineage[];
  sources: Source[];
  joins: Join[];
  transformations: Transformation[];
  views: string[];
  view_datasets: string[];
  copied_datasets?: string[];
  past_datasets?: string[];
  target: Target | null;
  writes: Write[];
  returning: ColumnLineage[];
  kind: "catalog" | "ddl" | "other" | "read" | "session" | "write";
  coverage: "complete" | "opaque" | "partial";
  gaps: Gap[];
  followed: FollowedDefinition[];
  query_id: string;
  downstream_consumers: Consumer[];
  parents: ParentVersion[];
  source_lineage: SourceVersions[];
  check: "matches" | "mismatch" | "unchecked";
  query: QueryText;
  tenant_id: string;
  timestamp: string;
  agent_pipeline: string[];
  session_id: string | null;
  user_question: string | null;
  user_id: string | null;
  note: string | null;
  source: string | null;
  consumer: string | null;
  user: string;
  role: string | null;
  settings: Record<string, string>;
  trace_id: string | null;
  answer_id: string | null;
  status: "error" | "ok" | "running" | "skipped" | "unknown";
  transaction: "committed" | "open" | "rolled_back" | "unknown";
  error_code: string | null;
  error_name: string | null;
  rows: number | null;
  duration_ms: number | null;
  upstream: string;
  database: string | null;
  client: Record<string, unknown>;
  masked_sql: string;
  fingerprint: string;
  schema: string | null;
  labels: Record<string, string>;
  label_errors: string[];
  tags: string[];
  labels_from_trace: string[];
  erased: boolean;
  downstream_consumers_truncated?: boolean;
  parameters_hash?: string | null;
  other_executions?: string[];
}

export interface Source {
  table: string;
  dataset: string;
  columns_read: string[];
  filter_columns: string[];
  join_columns: string[];
  group_columns: string[];
  sort_columns: string[];
  inferred?: boolean;
}

export interface SourceVersions {
  dataset: string;
  first: number;
  last: number;
}

export interface Summary {
  query_id: string;
  upstream_tables: string[];
  target: Target | null;
  kind: "catalog" | "ddl" | "other" | "read" | "session" | "write";
  coverage: "complete" | "opaque" | "partial";
  check: "matches" | "mismatch" | "unchecked";
  query: QueryText;
  tenant_id: string;
  timestamp: string;
  agent_pipeline: string[];
  session_id: string | null;
  user_question: string | null;
  user_id: string | null;
  note: string | null;
  source: string | null;
  consumer: string | null;
  user: string;
  role: string | null;
  trace_id: string | null;
  answer_id: string | null;
  status: "error" | "ok" | "running" | "skipped" | "unknown";
  transaction: "committed" | "open" | "rolled_back" | "unknown";
  error_code: string | null;
  error_name: string | null;
  rows: number | null;
  duration_ms: number | null;
  upstream: string;
  database: string | null;
  client: Record<string, unknown>;
  tags: string[];
  labels_from_trace: string[];
  erased: boolean;
}

export interface Target {
  table: string;
  dataset: string;
  operation: string;
  temporary?: boolean;
  version?: number | null;
}

export interface Transformation {
  type: "aggregation" | "derived" | "filter" | "group_by" | "join" | "sort" | "window";
  function?: string;
  input_column?: string | null;
  output_alias?: string;
  input_columns?: string[];
  columns?: string[];
  expression?: string;
}

export interface UnusedColumn {
  node: string;
  only_by_star: boolean;
  written: boolean;
  in_key: boolean;
}

export interface UnusedDataset {
  node: string;
  written: boolean;
}

export interface UnusedResult {
  columns: UnusedColumn[];
  datasets: UnusedDataset[];
  next_cursor: string | null;
  observed_since: string | null;
  blind_spots: BlindSpot[];
  blind_spots_truncated: boolean;
  pending: number;
}

export interface ViewStep {
  dataset: string;
  column: string;
  expression: string | null;
}

export interface Write {
  table: string;
  dataset: string;
  operation: string;
  column_lineage: ColumnLineage[];
  upstream_datasets?: string[];
  branches?: WriteBranch[];
  inferred?: boolean;
  via?: string;
  version?: number | null;
}

export interface WriteBranch {
  action: "insert" | "update";
  column_lineage: ColumnLineage[];
}
