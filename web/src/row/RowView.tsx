import "./row.css";
import { ChevronLeft } from "lucide-react";
import type { Field, Row, Value } from "../api/provenance";
import { count } from "../lib/format";
import { bareName, datasetId, tableName } from "../lib/names";
import { href, update, useTitle } from "../lib/route";
import { Name } from "../ui/Name";
import { NodeLink } from "../ui/nodes";
import { Ago, Section } from "../ui/parts";
import { Failure, Loading, Notice } from "../ui/States";
import { ValueText } from "./Diff";
import { History, Origin } from "./History";
import { keyText, parseKey, rowHref, typedText } from "./keys";
import { NoRow } from "./NoRow";
import { useRow, type FoundRow } from "./useRow";

export function RowView({ params }: { params: URLSearchParams }) {
  const [dataset, key] = [params.get("dataset") ?? "", params.get("key") ?? ""];
  const { data, error } = useRow(dataset, key, params.get("stamp"));
  useTitle(data ? `${tableName(dataset)} ${keyText(data.row.key)}` : "Row");
  if (error && [400, 404].includes(error.status)) {
    return (
      <div className="page narrow">
        <div className="heading">
          <BackToRows />
          <h1>No such row</h1>
        </div>
        <NoRow dataset={dataset} keyJson={key} error={error} />
      </div>
    );
  }
  if (error) return <Failure error={error}>It was asked for a row of {dataset}.</Failure>;
  return data ? <RowPage found={data} params={params} /> : <Loading>Loading the row…</Loading>;
}

function BackToRows() {
  return (
    <a className="back" href={href("row")}>
      <ChevronLeft />
      Rows
    </a>
  );
}

function RowPage({ found: { row, key }, params }: { found: FoundRow; params: URLSearchParams }) {
  const fields = row.columns.map((column): [string, Field] => [column, row.fields[column]!]);
  const chosen = fields.find(([column]) => column === params.get("field")) ?? lastChanged(fields, row);
  const asked = { dataset: row.dataset, key, stamp: params.get("stamp") };
  return (
    <div className="page">
      <div className="heading">
        <BackToRows />
        <h1 className="clamp">
          {bareName(row.dataset)} <span className="muted">where</span> {keyText(row.key, row.key_columns)}
        </h1>
        <p className="wrap summary">
          <NodeLink id={datasetId(row.dataset)} />
          {!row.keeps_values && (
            <span>Values are not kept. Stamp the table with --values to see each change as a diff.</span>
          )}
        </p>
      </div>
      {key !== params.get("key") && (
        <Notice tone="info" title={`No row was found where ${typedText(parseKey(params.get("key")))}.`}>
          This one’s key differs only in blanks, quotes or letter case.
        </Notice>
      )}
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
                  ofKey={row.key_columns.includes(column) ? row.key[column] : undefined}
                />
              ))}
            </tbody>
          </table>
        </Section>
        {chosen && <History column={chosen[0]} field={chosen[1]} asked={asked} cursor={params.get("cursor")} />}
      </div>
    </div>
  );
}

/** A key column's history is only the row's, so another field is preferred. */
function lastChanged(fields: [string, Field][], row: Row) {
  const time = ([column, field]: [string, Field]) => (Object.hasOwn(row.key, column) ? "" : (field.written_at ?? ""));
  return fields.toSorted((a, b) => time(b).localeCompare(time(a)))[0];
}

/** Stamps keep what was written, and never read the table. Where that is not the present value, the cell says why. */
function PresentValue({ field, ofKey }: { field: Field; ofKey?: Value }) {
  const value = ofKey ?? field.new;
  if (value === undefined) return <i>{whyNoValue(field)}</i>;
  return (
    <>
      {field.maybe_rewritten && ofKey === undefined && (
        <i className="rewritten">May have been rewritten by ALTER TABLE. Last written as</i>
      )}
      <code className="clamp">
        <ValueText value={value} />
      </code>
    </>
  );
}

function whyNoValue({ origin, operation }: Field): string {
  if (origin === "before_stamping") return "Not known: written before stamping";
  if (origin === "hidden") return "Not shown to this tenant";
  return operation === "insert" || operation === "update"
    ? "Not kept, or written by another tenant"
    : "The row is gone";
}

interface FieldProps {
  column: string;
  field: Field;
  chosen: boolean;
  withValue: boolean;
  /** Its value, if it is a column of the key. */
  ofKey?: Value;
}

function FieldRow({ column, field, chosen, withValue, ofKey }: FieldProps) {
  return (
    <tr
      className={chosen ? "chosen" : undefined}
      onClick={(event) => !(event.target as Element).closest("a") && update({ field: column, cursor: null })}
    >
      <th scope="row">
        <button aria-pressed={chosen} title={column}>
          <Name text={column} />
        </button>
        {field.history_total > 1 && <small>{count(field.history_total, "change")}</small>}
      </th>
      {withValue && (
        <td>
          <PresentValue field={field} ofKey={ofKey} />
        </td>
      )}
      <td>
        <Origin change={field} column={column} />
      </td>
      <td className="figure">{field.written_at && <Ago time={field.written_at} />}</td>
    </tr>
  );
}
