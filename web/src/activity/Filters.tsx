import { X } from "lucide-react";
import type { Summary } from "../api/records";
import { unique } from "../lib/format";
import { href, update, type Values } from "../lib/route";
import { STATUSES } from "../ui/badges";
import { SearchField, TextField } from "../ui/TextField";

// These have no control of their own, and come from the address.
const UNLISTED = "user user_id source consumer answer_id coverage transaction error_code tag".split(" ");
export const FILTERS = [
  ..."q table column agent session_id trace_id kind status period since until".split(" "),
  ...UNLISTED,
];

export const PERIODS = [
  { value: "15m", label: "Last 15 minutes", minutes: 15 },
  { value: "1h", label: "Last hour", minutes: 60 },
  { value: "24h", label: "Last 24 hours", minutes: 24 * 60 },
  { value: "7d", label: "Last 7 days", minutes: 7 * 24 * 60 },
];

const NAMED: { name: string; label: string; known: (statement: Summary) => string[] }[] = [
  { name: "table", label: "Table", known: (statement) => statement.upstream_tables },
  { name: "column", label: "Column", known: () => [] },
  { name: "agent", label: "Agent", known: (statement) => statement.agent_pipeline },
  { name: "session_id", label: "Session", known: ({ session_id }) => (session_id ? [session_id] : []) },
];

const filter = (values: Values) => update({ ...values, cursor: null });

export function Filters({ params, statements }: { params: URLSearchParams; statements: Summary[] }) {
  const value = (name: string) => params.get(name) ?? "";
  const period = params.has("since") || params.has("until") ? "between" : value("period");
  return (
    <div className="filters" role="search">
      <SearchField label="Search questions" value={value("q")} onChange={(q) => filter({ q })} />
      {NAMED.map(({ name, label, known }) => (
        <span key={name} className="named">
          <TextField label={label} list={name} value={value(name)} onChange={(text) => filter({ [name]: text })} />
          <datalist id={name}>
            {unique(statements.flatMap(known))
              .sort()
              .map((option) => (
                <option key={option} value={option} />
              ))}
          </datalist>
        </span>
      ))}
      <select aria-label="Status" value={value("status")} onChange={(event) => filter({ status: event.target.value })}>
        <option value="">Any status</option>
        {Object.entries(STATUSES).map(([status, { label }]) => (
          <option key={status} value={status}>
            {label}
          </option>
        ))}
      </select>
      <select
        aria-label="Time"
        value={period}
        onChange={(event) => filter({ period: event.target.value, since: null, until: null })}
      >
        <option value="">Any time</option>
        {PERIODS.map(({ value, label }) => (
          <option key={value} value={value}>
            {label}
          </option>
        ))}
        <option value="between">Between…</option>
      </select>
      {period === "between" && (
        <>
          <TimeField label="From" name="since" value={value("since")} />
          <TimeField label="To" name="until" value={value("until")} />
        </>
      )}
      {params.has("trace_id") && <span className="chip">Trace {value("trace_id")}</span>}
      {UNLISTED.filter((name) => params.has(name)).map((name) => (
        <span key={name} className="chip">
          {name} {value(name)}
        </span>
      ))}
      {FILTERS.some((name) => params.has(name)) && (
        <a className="button" href={href("activity")}>
          <X />
          Clear
        </a>
      )}
    </div>
  );
}

/** Shows local time. The address holds UTC, so that it means the same wherever it is opened. */
function TimeField({ label, name, value }: { label: string; name: string; value: string }) {
  const time = new Date(value);
  const local = new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toJSON()?.slice(0, 16) ?? "";
  return (
    <label className="time-field">
      {label}
      <input
        type="datetime-local"
        defaultValue={local}
        onChange={(event) => filter({ period: "between", [name]: new Date(event.target.value).toJSON() })}
      />
    </label>
  );
}
