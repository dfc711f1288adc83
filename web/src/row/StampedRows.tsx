import "./row.css";
import { api } from "../api/client";
import { useProvenance, useStampedTables, type RowPage } from "../api/provenance";
import type { QueryRecord } from "../api/records";
import { count, number, sentence } from "../lib/format";
import { tableName } from "../lib/names";
import { update } from "../lib/route";
import { Section } from "../ui/parts";
import { TextField } from "../ui/TextField";
import { keyText, rowHref } from "./keys";

const TITLE = "Rows that it changed";
const PAGE = 20;
const MOST_COLUMNS = 8;

/** The rows of stamped tables that a statement changed. A read is asked about too, since a function in it may write. */
export function StampedRows({ record, params }: { record: QueryRecord; params: URLSearchParams }) {
  const q = params.get("rows_q") ?? "";
  const offset = Math.max(Math.trunc(Number(params.get("rows_from"))) || 1, 1) - 1;
  const asks = record.query.dialect === "postgres" && record.status !== "running" && record.transaction !== "open";
  const { data, error, isLoading } = useProvenance<RowPage>(
    asks ? api("provenance", { query_id: record.query_id, limit: PAGE, count: true, offset, q }) : null,
    { keepPreviousData: true },
  );
  const total = Object.values(data?.counts ?? {}).reduce((sum, rows) => sum + rows, 0);
  const target = useStampedTarget(record, q ? undefined : data);
  if (error && (record.kind === "write" || data)) {
    return (
      <Section title={TITLE}>
        <p className="muted">{error.message}</p>
      </Section>
    );
  }
  if (!data || (total === 0 && !q && !target && !isLoading)) return null;

  const search = (total > PAGE || q || isLoading) && (
    <TextField
      label="Find a key"
      value={q}
      onChange={(text) => text !== q && update({ rows_q: text, rows_from: null })}
    />
  );
  return (
    <Section title={TITLE} aside={search}>
      {target && !isLoading && <WhyFewer record={record} listed={data.counts[target] ?? 0} />}
      <div className="changed-rows" aria-busy={isLoading}>
        {data.rows.length > 0 ? (
          <Rows rows={data.rows} />
        ) : (
          q && total === 0 && <p className="muted">No key holds “{q}”.</p>
        )}
      </div>
      {(total > PAGE || offset > 0) && <Position offset={offset} total={total} />}
    </Section>
  );
}

/** The statement's target, if it is stamped and has fewer rows listed than the engine reported. */
function useStampedTarget({ target, rows, status, transaction }: QueryRecord, page?: RowPage): string | undefined {
  const listed = (target && page?.counts[target.dataset]) ?? 0;
  const hasFewer = !!page && !!target && status === "ok" && transaction === "committed" && listed < (rows ?? 0);
  const { data } = useStampedTables(hasFewer && listed === 0);
  const isStamped = listed > 0 || data?.tables.some(({ dataset }) => dataset === target?.dataset);
  return hasFewer && isStamped ? target.dataset : undefined;
}

function WhyFewer({ record, listed }: { record: QueryRecord; listed: number }) {
  return (
    <p className="muted">
      The database reported {count(record.rows!, "row")}, and {listed === 0 ? "none" : number(listed)}{" "}
      {listed > 1 ? "are" : "is"} listed. A row that already held the new values does not count as changed, and pruned
      history is gone.
      {listed === 0 && " Nor are rows noted for a connection that was opened before stamping began."}
    </p>
  );
}

function Position({ offset, total }: { offset: number; total: number }) {
  const last = Math.max(Math.ceil(total / PAGE) - 1, 0) * PAGE;
  const to = (label: string, start: number, isThere: boolean) => (
    <button
      className="button"
      aria-disabled={isThere}
      onClick={() => isThere || update({ rows_from: start > 0 ? start + 1 : null })}
    >
      {label}
    </button>
  );
  return (
    <nav className="wrap position" aria-label="Pages of rows">
      <span className="muted" role="status">
        {offset < total
          ? `Rows ${number(offset + 1)} to ${number(Math.min(offset + PAGE, total))} of ${number(total)}`
          : `There ${total === 1 ? "is" : "are"} only ${count(total, "row")}`}
      </span>
      {to("First", 0, offset === 0)}
      {to("Previous", Math.min(offset - PAGE, last), offset === 0)}
      {to("Next", offset + PAGE, offset + PAGE >= total)}
      {to("Last", last, offset === last)}
    </nav>
  );
}

function Rows({ rows }: Pick<RowPage, "rows">) {
  return (
    <table className="table">
      <thead>
        <tr>
          <th>Row</th>
          <th>Table</th>
          <th>Change</th>
          <th>Fields</th>
        </tr>
      </thead>
      <tbody>
        {rows.map(({ dataset, key, columns, operation, stamp }, index) => (
          <tr key={index}>
            <td>
              <a className="clamp" href={rowHref(dataset, key, undefined, stamp)}>
                {keyText(key)}
              </a>
            </td>
            <td title={dataset}>{tableName(dataset)}</td>
            <td className="unbroken">{sentence(operation)}</td>
            <td>
              <span className="wrap">
                {columns.slice(0, MOST_COLUMNS).map((column) => (
                  <a key={column} className="chip" href={rowHref(dataset, key, column, stamp)}>
                    <span className="clip">{column}</span>
                  </a>
                ))}
                {columns.length > MOST_COLUMNS && (
                  <a href={rowHref(dataset, key, undefined, stamp)}>and {columns.length - MOST_COLUMNS} more</a>
                )}
              </span>
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
