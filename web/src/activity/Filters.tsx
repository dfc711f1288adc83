import { X } from "lucide-react";
import type { Summary } from "../api/records";
import { href, update, type Values } from "../lib/route";
import { STATUSES } from "../ui/badges";
import { NameField } from "../ui/NameField";
import { LIST_FILTERS, OtherFilters } from "../ui/OtherFilters";
import { Period, PERIOD_PARAMS } from "../ui/Period";
import { SearchField } from "../ui/TextField";

export const FILTERS = [...Object.keys(LIST_FILTERS), ...PERIOD_PARAMS];

/** The filters that have a box, each with the names that a statement suggests for it. */
const NAMED: Record<string, (statement: Summary) => (string | null)[]> = {
  table: (statement) => statement.upstream_tables,
  column: () => [],
  tag: (statement) => statement.tags,
  agent: (statement) => statement.agent_pipeline,
  user_id: (statement) => [statement.user_id],
  session_id: (statement) => [statement.session_id],
};

export const isFiltered = (params: URLSearchParams) => FILTERS.some((name) => params.has(name));

const filter = (values: Values) => update({ ...values, cursor: null, all: null });

export function Filters({ params, statements }: { params: URLSearchParams; statements: Summary[] }) {
  const value = (name: string) => params.get(name) ?? "";
  return (
    <div className="filters" role="search">
      <SearchField label="Search questions" value={value("q")} onChange={(q) => filter({ q })} />
      {Object.entries(NAMED).map(([name, known]) => (
        <NameField
          key={name}
          label={LIST_FILTERS[name]!}
          value={value(name)}
          known={statements.flatMap(known)}
          onChange={(text) => filter({ [name]: text })}
        />
      ))}
      <select
        aria-label="Status"
        value={value("status").toLowerCase()}
        onChange={(event) => filter({ status: event.target.value })}
      >
        <option value="">Any status</option>
        {Object.entries(STATUSES).map(([status, { label }]) => (
          <option key={status} value={status}>
            {label}
          </option>
        ))}
      </select>
      <Period params={params} onChange={filter} />
      <OtherFilters params={params} controlled={["q", "status", ...Object.keys(NAMED)]} />
      {isFiltered(params) && (
        <a className="button" href={href("activity")}>
          <X />
          Clear
        </a>
      )}
    </div>
  );
}
