// How a statement ended, in a data analyst's words. The gateway keeps an error's code, and never the engine's text.

import type { Summary } from "../api/records";
import { sentence, words } from "./format";

/** By `error_name`, which is PostgreSQL's name of the condition, or Trino's name of the error in lower case. */
const CAUSES: [names: string, cause: string][] = [
  ["division_by_zero", "It divided by zero."],
  ["unique_violation", "It would have made a duplicate of a key that must be unique."],
  ["not_null_violation", "It left a column empty that must have a value."],
  ["foreign_key_violation restrict_violation", "It would have left a row that refers to one which does not exist."],
  ["check_violation constraint_violation exclusion_violation", "A row broke one of its table’s constraints."],
  ["query_canceled", "It ran past its time limit, or was cancelled."],
  ["exceeded_time_limit exceeded_cpu_limit transaction_timeout", "It ran past its time limit."],
  ["user_canceled", "Its client cancelled it."],
  ["abandoned_query", "Its client stopped fetching the result."],
  ["administratively_killed admin_shutdown", "An administrator ended it, or the server was shutting down."],
  ["in_failed_sql_transaction transaction_already_aborted", "An earlier statement of its transaction had failed."],
  ["syntax_error", "Its SQL has a syntax error."],
  ["undefined_column column_not_found", "It names a column that does not exist."],
  ["undefined_table table_not_found", "It names a table that does not exist."],
  ["invalid_schema_name schema_not_found", "It names a schema that does not exist."],
  ["catalog_not_found", "It names a catalog that does not exist."],
  ["missing_schema_name missing_catalog_name", "It names a table without its schema, and the session has none."],
  ["undefined_function function_not_found", "It uses a function or operator that does not exist for these types."],
  ["ambiguous_column ambiguous_name", "It uses a name that could mean more than one column."],
  ["duplicate_table table_already_exists", "A table of that name exists already."],
  [
    "grouping_error expression_not_aggregate",
    "It uses a column that is neither grouped nor aggregated, or misplaces an aggregate.",
  ],
  ["datatype_mismatch type_mismatch cannot_coerce", "It combines values whose types do not fit."],
  ["invalid_text_representation invalid_cast_argument", "A value could not be converted to the type that it needs."],
  ["invalid_datetime_format datetime_field_overflow", "A value is not a valid date or time."],
  ["numeric_value_out_of_range", "A number is too large for its type."],
  ["string_data_right_truncation", "A text is too long for its column."],
  ["cardinality_violation", "It found several rows where only one may be, as in a subquery."],
  ["subquery_multiple_rows", "A subquery gave several rows where only one may be."],
  ["insufficient_privilege permission_denied", "Its role is not allowed to do this."],
  ["read_only_sql_transaction read_only_violation", "It tried to write in a read-only transaction."],
  ["deadlock_detected", "It and another transaction were waiting for each other."],
  ["serialization_failure", "It conflicted with another transaction, and may succeed if it is tried again."],
  ["lock_not_available", "It could not get a lock in time."],
  ["dependent_objects_still_exist", "Other things depend on what it tried to drop."],
  ["raise_exception", "A function or trigger raised an error of its own."],
  ["out_of_memory exceeded_local_memory_limit exceeded_global_memory_limit", "It needed more memory than it may use."],
  ["feature_not_supported not_supported", "It asks for something that the engine does not support."],
];

const BY_NAME = new Map(CAUSES.flatMap(([names, cause]) => names.split(" ").map((name) => [name, cause] as const)));

/** Why a statement failed. Any other name than those above is readable enough as it is. */
export function causeOf({ error_name, error_code }: Summary): string {
  if (error_name) return BY_NAME.get(error_name) ?? `${sentence(words(error_name))}.`;
  return error_code ? `It raised the error ${error_code}, which has no standard name.` : "The engine gave no cause.";
}

/** A CALL, a DO or a function that could not be seen into may have written, although no write is known. */
export function mayWrite({ kind, coverage }: Summary): boolean {
  return kind === "read" ? coverage !== "complete" : ["write", "ddl", "other"].includes(kind);
}

/** It raised an error, or one before it did and it never ran. */
export const hasFailed = ({ status }: Summary) => status === "error" || status === "skipped";

/** Whatever it would have written, nothing of that is in the database. */
export function leftNothing(statement: Summary): boolean {
  return hasFailed(statement) || statement.transaction === "rolled_back";
}
