import "./row.css";
import { ChevronLeft } from "lucide-react";
import { api } from "../api/client";
import { useProvenance, type Field, type Row } from "../api/provenance";
import { count } from "../lib/format";
import { bareName, datasetId, tableName } from "../lib/names";
import { href, update, useTitle } from "../lib/route";
import { Name } from "../ui/Name";
import { NodeLink } from "../ui/nodes";
import { Ago, Section } from "../ui/parts";
import { Failure, Loading, Notice } from "../ui/States";
import { ValueText } from "./Diff";
import { History, Origin } from "./History";
import { keyText, rowHref } from "./keys";

export function RowView({ params }: { params: URLSearchParams }) {
  const dataset = params.get("dataset") ?? "";
  const { data: row, error } = useProvenance<Row>(
    api("provenance", { dataset, key: params.get("key"), stamp: params.get("stamp") }),
  );
  useTitle(row ? `${tableName(dataset)} ${keyText(row.key)}` : "Row");
  if (error)
    return (
      <Failure error={error}>
        <a href={href("row")}>Look up another row</a>
      </Failure>
    );
  if (!row) return <Loading>Loading the row…</Loading>;

  const fields = Object.entries(row.fields);
  const chosen = fields.find(([column]) => column === params.get("field")) ?? lastChanged(fields, row);
  return (
    <div className="page">
      <div className="heading">
        <a className="back" href={href("row")}>
          <ChevronLeft />
          Rows
        </a>
        <h1 className="clamp">
          {bareName(row.dataset)} <span className="muted">where</span> {keyText(row.key)}
        </h1>
        <p className="wrap summary">
          <NodeLink id={datasetId(row.dataset)} />
          {!row.keeps_values && (
            <span>Values are not kept. Stamp the table with --values to see each change as a diff.</span>
          )}
        </p>
      </div>
      {row.deleted && (
        <Notice
          tone="info"
          title={params.has("stamp") ? "This row has been deleted." : "No row has this key any more."}
        >
          Its history is still here.
        </Notice>
      )}
      {row.earlier_rows.map(({ stamp, written_at }) => (
        <Notice key={stamp} tone="info" title="Another row had this key before.">
          It was deleted <Ago time={written_at} />.{" "}
          <a href={rowHref(row.dataset, row.key, undefined, stamp)}>See that row</a>
        </Notice>
      ))}
      <div className="row-columns">
        <Section title="Fields" aside={<span className="muted small">Choose a field to see its history</span>}>
          <table className="table fields">
            <thead>
              <tr>
                <th>Field</th>
                {row.keeps_values && <th>Value</th>}
                <th>Last changed by</th>
                <th className="figure">When</th>
              </tr>
            </thead>
            <tbody>
              {fields.map(([column, field]) => (
                <FieldRow
                  key={column}
                  column={column}
                  field={field}
                  chosen={column === chosen?.[0]}
                  withValue={row.keeps_values}
                />
              ))}
            </tbody>
          </table>
        </Section>
        {chosen && <History column={chosen[0]} field={chosen[1]} />}
      </div>
    </div>
  );
}

/** A key column's history is only the row's, so another field is preferred. */
function lastChanged(fields: [string, Field][], row: Row) {
  const time = ([column, field]: [string, Field]) => (Object.hasOwn(row.key, column) ? "" : (field.written_at ?? ""));
  return fields.toSorted((a, b) => time(b).localeCompare(time(a)))[0];
}

interface FieldProps {
  column: string;
  field: Field;
  chosen: boolean;
  withValue: boolean;
}

function FieldRow({ column, field, chosen, withValue }: FieldProps) {
  return (
    <tr
      className={chosen ? "chosen" : undefined}
      onClick={(event) => !(event.target as Element).closest("a") && update({ field: column })}
    >
      <th scope="row">
        <button aria-pressed={chosen} title={column}>
          <Name text={column} />
        </button>
        {field.history.length > 1 && <small>{count(field.history.length, "change")}</small>}
      </th>
      {withValue && (
        <td>
          <code className="clamp">{field.new !== undefined && <ValueText value={field.new} />}</code>
        </td>
      )}
      <td>
        <Origin change={field} column={column} />
      </td>
      <td className="figure">{field.written_at && <Ago time={field.written_at} />}</td>
    </tr>
  );
}
