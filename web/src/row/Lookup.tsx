import { Stamp } from "lucide-react";
import type { SyntheticEvent } from "react";
import { api } from "../api/client";
import { useProvenance, type StampedTable } from "../api/provenance";
import { datasetId, qualifier, tableName } from "../lib/names";
import { href, useTitle } from "../lib/route";
import { NodeTile } from "../ui/nodes";
import { Ago } from "../ui/parts";
import { Empty, Failure, Loading, Notice } from "../ui/States";
import { rowHref } from "./keys";

export function Lookup() {
  const { data, error } = useProvenance<{ tables: StampedTable[]; warnings: string[] }>(api("provenance/tables"));
  useTitle("Rows");
  return (
    <div className="page narrow">
      <div className="page-head">
        <div>
          <h1>Rows</h1>
          <p className="muted">Name one row of a stamped table to see what put each of its fields there.</p>
        </div>
      </div>
      {data?.warnings.map((warning) => (
        <Notice key={warning} tone="warn" title="This list may be incomplete.">
          {warning}
        </Notice>
      ))}
      {error ? (
        <Failure error={error} />
      ) : !data ? (
        <Loading>Loading the stamped tables…</Loading>
      ) : data.tables.length === 0 ? (
        <Empty title="No table is stamped" icon={Stamp}>
          <p>The owner of a PostgreSQL table turns this on for it:</p>
          <pre className="command">lineage-gateway stamp TABLE --postgres URL --values --apply</pre>
        </Empty>
      ) : (
        data.tables.map((table) => <KeyForm key={table.dataset} table={table} />)
      )}
    </div>
  );
}

function KeyForm({ table: { dataset, key_columns, stamped_since, keeps_values } }: { table: StampedTable }) {
  function submit(event: SyntheticEvent<HTMLFormElement>) {
    event.preventDefault();
    const values = new FormData(event.currentTarget).getAll("key") as string[];
    location.hash = rowHref(dataset, Object.fromEntries(key_columns.map((column, index) => [column, values[index]!])));
  }

  return (
    <form className="card lookup" aria-label={tableName(dataset)} onSubmit={submit}>
      <NodeTile node={{ id: datasetId(dataset) }} />
      <div>
        <h2>{tableName(dataset)}</h2>
        <p className="muted small">
          In {qualifier(dataset)} · stamped <Ago time={stamped_since} /> {keeps_values && "· keeps values "}·{" "}
          <a href={href("activity", { table: dataset, kind: "write" })}>recent writes</a>
        </p>
      </div>
      {key_columns.map((column) => (
        <input key={column} name="key" aria-label={column} placeholder={column} autoComplete="off" required />
      ))}
      <button className="button">Look up</button>
    </form>
  );
}
