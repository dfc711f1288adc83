import "./row.css";
import { api } from "../api/client";
import { useProvenance, type RowPage } from "../api/provenance";
import type { QueryRecord } from "../api/records";
import { sentence } from "../lib/format";
import { tableName } from "../lib/names";
import { changed } from "../lib/route";
import { Section } from "../ui/parts";
import { keyText, rowHref } from "./keys";

const PAGE = 20;
const MOST_COLUMNS = 8;

/** The rows of stamped tables that a statement changed. A read is asked about too, since a function in it may write. */
export function StampedRows({ record, cursor }: { record: QueryRecord; cursor: string | null }) {
  const asks = record.query.dialect === "postgres" && record.status !== "running" && record.transaction !== "open";
  const { data, error } = useProvenance<RowPage>(
    asks ? api("provenance", { query_id: record.query_id, limit: PAGE, cursor }) : null,
  );
  if (error && record.kind === "write") {
    return (
      <Section title="Rows that it changed">
        <p className="muted">{error.message}</p>
      </Section>
    );
  }
  if (!data?.rows.length) return null;
  return (
    <Section title="Rows that it changed">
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
          {data.rows.map(({ dataset, key, columns, operation, stamp }, index) => (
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
                    <span className="muted">and {columns.length - MOST_COLUMNS} more</span>
                  )}
                </span>
              </td>
            </tr>
          ))}
        </tbody>
      </table>
      <nav className="pager" aria-label="Pages of rows">
        {cursor && (
          <a className="button" href={changed({ cursor: null })}>
            First rows
          </a>
        )}
        {data.next_cursor && (
          <a className="button" href={changed({ cursor: data.next_cursor })}>
            More rows
          </a>
        )}
      </nav>
    </Section>
  );
}
