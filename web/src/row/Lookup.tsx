import { api, useApi } from "../api/client";
import type { GraphNode, Results } from "../api/graph";
import { useStampedTables, type StampedTables } from "../api/provenance";
import { distinctNames, splitDotted } from "../lib/names";
import { changed, update, useTitle } from "../lib/route";
import { NodeLink } from "../ui/nodes";
import { Section } from "../ui/parts";
import { Failure, Loading, Notice } from "../ui/States";
import { SearchField } from "../ui/TextField";
import { HowToStamp } from "./HowToStamp";
import { KeyForm } from "./KeyForm";
import { parseKey } from "./keys";

const MOST_OTHERS = 12;

export function Lookup({ params }: { params: URLSearchParams }) {
  const { data, error } = useStampedTables();
  const q = params.get("q") ?? "";
  useTitle("Rows");
  return (
    <div className="page narrow">
      <div className="page-head">
        <div>
          <h1>Rows</h1>
          <p className="muted">Name one row of a stamped table to see what put each of its fields there.</p>
        </div>
      </div>
      <SearchField
        label="Find a table"
        placeholder="Find a table, stamped or not"
        value={q}
        onChange={(text) => text !== q && update({ q: text, dataset: null, typed: null })}
      />
      {data?.warnings.map((warning) => (
        <Notice key={warning} tone="warn" title="This list may be incomplete.">
          {warning}
        </Notice>
      ))}
      {error ? (
        <Failure error={error} />
      ) : data ? (
        <Tables stamped={data} q={q} params={params} />
      ) : (
        <Loading>Loading the stamped tables…</Loading>
      )}
    </div>
  );
}

function Tables({ stamped, q, params }: { stamped: StampedTables; q: string; params: URLSearchParams }) {
  const dataset = params.get("dataset");
  const matching = stamped.tables.filter((table) => table.dataset.toLowerCase().includes(q.toLowerCase()));
  const isChosen = (table: { dataset: string }) => table.dataset === dataset;
  return (
    <>
      {dataset && !stamped.tables.some(isChosen) && <NotStamped dataset={dataset} stamped={stamped} />}
      {[...matching.filter(isChosen), ...matching.filter((table) => !isChosen(table))].map((table) => (
        <KeyForm
          key={table.dataset}
          table={table}
          typed={isChosen(table) ? parseKey(params.get("typed")) : {}}
          remembers
        />
      ))}
      {q && <Others q={q} stamped={stamped} />}
      {!q && !dataset && stamped.tables.length === 0 && (
        <Section title={stamped.warnings.length > 0 ? "No stamped table can be read" : "No table is stamped"}>
          <HowToStamp readers={stamped.readers} />
          <Unseen stamped={stamped} />
        </Section>
      )}
    </>
  );
}

export function NotStamped({ dataset, stamped }: { dataset: string; stamped: StampedTables }) {
  const [upstream = "", , ...table] = splitDotted(dataset);
  const upstreams = Object.keys(stamped.readers);
  const verdict = stamped.warnings.length > 0 ? "is not known to be stamped" : "is not stamped";
  return (
    <Section title={`${table.join(".") || dataset} ${verdict}`}>
      {upstreams.length > 0 && !upstreams.includes(upstream) ? (
        <p>Only a PostgreSQL table can be stamped, and {upstream} is no PostgreSQL upstream of this gateway.</p>
      ) : (
        <HowToStamp dataset={dataset} readers={stamped.readers} />
      )}
      <Unseen stamped={stamped} />
    </Section>
  );
}

/** The gateway names its logins to exactly those tokens that see every stamped table. */
function Unseen({ stamped }: { stamped: StampedTables }) {
  if (Object.keys(stamped.readers).length > 0) return null;
  return <p className="muted small">A stamped table shows to a tenant once one of its statements has used it.</p>;
}

function Others({ q, stamped }: { q: string; stamped: StampedTables }) {
  const { data, error } = useApi<Results<GraphNode>>(api("catalog", { q, type: "dataset", limit: MOST_OTHERS }));
  if (!data) return error ? <Failure error={error} /> : <Loading>Searching…</Loading>;
  const isStamped = (name?: string | null) => stamped.tables.some(({ dataset }) => dataset === name);
  const others = data.results.filter(
    (node) => node.kind === "table" && !node.dropped && !isStamped(node.name) && !isStamped(node.partition_of),
  );
  const name = distinctNames(others.map(({ id }) => id));
  return (
    <Section title="Tables without stamps">
      <p className="muted">{others.length > 0 ? "Choose one to see how to stamp it." : "None has this name."}</p>
      <ul className="list">
        {others.map((node) => (
          <li key={node.id}>
            <NodeLink id={node.id} name={name(node.id)} to={changed({ dataset: node.name, typed: null })} />
          </li>
        ))}
      </ul>
      {data.truncated && <p className="muted">More match. Type more of the name to reach them.</p>}
    </Section>
  );
}
