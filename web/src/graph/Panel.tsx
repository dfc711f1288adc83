import { Crosshair, List, X } from "lucide-react";
import { neighbourhood, useApi } from "../api/client";
import type { GraphNode, Surroundings, Unknown } from "../api/graph";
import type { Summary } from "../api/records";
import { count, sentence, words } from "../lib/format";
import { datasetId, shortName } from "../lib/names";
import { changed, href, queryHref, type Values } from "../lib/route";
import { FreshnessText, StatusMark, Traits, VerdictBadge } from "../ui/badges";
import { Name } from "../ui/Name";
import { kindOf, NodeLink, NodeTile, TYPE_NAMES, TYPES } from "../ui/nodes";
import { Ago, Facts, Few, Section } from "../ui/parts";
import { Sql, sqlLine } from "../ui/Sql";
import { Failure, Loading } from "../ui/States";
import { columnsUrl, impactUrl } from "./load";
import { select } from "./state";

const AUTHORITIES = { authoritative: "System of record", derived: "Derived", undeclared: "Not declared" };
const ENDS = ["agent", "dashboard", "model", "feature_view", "test"]; // Nothing comes after these.

export function Panel({ id }: { id: string }) {
  const { data, error } = useApi<Surroundings>(
    neighbourhood(id, { direction: "up", runs: 5, columns: id.startsWith("column:") }),
  );
  const node = data?.nodes[0];
  return (
    <aside className="panel" aria-label="Selected node" onKeyDown={({ key }) => key === "Escape" && select(null)}>
      <button className="icon-button close" aria-label="Close the panel" onClick={() => select(null)}>
        <X />
      </button>
      {data && node ? (
        <>
          <About node={node} />
          <Unknowns title="Why this verdict" items={node.verdict_reasons} />
          <FedBy node={node} reply={data} />
          {!ENDS.includes(node.type) && <Impact id={node.id} />}
          {node.type === "dataset" && <Columns dataset={node} />}
          <Runs runs={data.runs ?? []} />
        </>
      ) : error ? (
        <Failure error={error}>Search for it by name.</Failure>
      ) : (
        <Loading>Loading…</Loading>
      )}
    </aside>
  );
}

function activityOf({ type, name, dataset }: GraphNode): Values | undefined {
  if (type === "dataset" || type === "derivation") return { table: dataset ?? name };
  if (type === "question") return { q: name.slice(0, 200) };
  return type === "column" || type === "agent" ? { [type]: name } : undefined;
}

function About({ node }: { node: GraphNode }) {
  const activity = activityOf(node);
  const named = node.type === "dataset" || node.type === "column";
  return (
    <div className="about">
      <p className="wrap muted">
        <NodeTile node={node} />
        {sentence(kindOf(node))}
      </p>
      <h2>{shortName(node.id)}</h2>
      {node.description && <p>{node.description}</p>}
      <p className="wrap">
        <VerdictBadge verdict={node.verdict} />
        <Traits of={{ ...node, authority: undefined }} />
      </p>
      <Facts>
        {{
          "Full name": named && <FullName name={node.name} />,
          Dataset: node.dataset && <Link node={{ id: datasetId(node.dataset) }} />,
          [node.is_partition ? "Partition of" : "Inherits from"]: node.partition_of && (
            <Link node={{ id: datasetId(node.partition_of) }} />
          ),
          Partitions: node.partitions,
          Type: node.data_type,
          Expression: node.expression && <Sql text={node.expression} />,
          Operation: node.operation && sentence(words(node.operation)),
          Authority: node.authority && AUTHORITIES[node.authority],
          Freshness: node.freshness && <FreshnessText freshness={node.freshness} />,
          "Last used": node.last_seen && <Ago time={node.last_seen} />,
        }}
      </Facts>
      <p className="wrap">
        <a className="button" href={changed({ focus: node.id, more: null, tag: null, authority: null })}>
          <Crosshair />
          Focus
        </a>
        {activity && (
          <a className="button" href={href("activity", activity)}>
            <List />
            Activity
          </a>
        )}
      </p>
    </div>
  );
}

/** It breaks at its dots. */
function FullName({ name }: { name: string }) {
  return <code>{name.split(/(?<=\.)/).flatMap((part, index) => [part, <wbr key={index} />])}</code>;
}

function Link({ node, note }: { node: Pick<GraphNode, "id" | "kind">; note?: string | false | null }) {
  return (
    <span className="spread">
      <NodeLink id={node.id} kind={node.kind} to={changed({ node: node.id })} />
      {note && <span className="figure clip">{note}</span>}
    </span>
  );
}

/** A derivation is only the way from one dataset to another, and a column's own dataset does not feed it. */
function FedBy({ node, reply }: { node: GraphNode; reply: Surroundings }) {
  const types =
    node.type === "column" ? ["column", "routine", "source"] : ["dataset", "routine", "source", "entity", "question"];
  const feeding = reply.nodes.filter((other) => other !== node && types.includes(other.type));
  const step = (from: string) => reply.edges.find((edge) => edge.from === from && edge.to === node.id)?.transformation;
  return (
    <Section title="Fed by" className="part">
      {feeding.length === 0 && <p className="muted">Nothing that the gateway has seen.</p>}
      <Few>
        {feeding.map((other) => (
          <Link key={other.id} node={other} note={step(other.id)} />
        ))}
      </Few>
    </Section>
  );
}

function Impact({ id }: { id: string }) {
  const { data, error } = useApi<Surroundings>(impactUrl(id));
  if (!data)
    return (
      <Section title="Impact" className="part">
        {error?.message ?? <Loading>Loading…</Loading>}
      </Section>
    );

  const counts = TYPE_NAMES.filter((type) => type !== "derivation" && data.summary[type]).map((type) =>
    count(data.summary[type]!, words(type), TYPES[type].plural),
  );
  const reads = data.queries?.length ?? 0;
  if (reads > 0)
    counts.push(`${count(reads, "distinct query", "distinct queries")}${data.queries_truncated ? " or more" : ""}`);
  const writes = data.writes?.length ?? 0;
  const definitions = (data.definitions ?? []).map(({ kind, name, node }) => ({ code: kind, detail: name, node }));
  const rank = (node: GraphNode) => TYPE_NAMES.indexOf(node.type);
  const reached = data.nodes.slice(1).filter((node) => !["column", "derivation"].includes(node.type));
  return (
    <>
      <Section title="Impact" className="part">
        <p className={counts.length > 0 ? undefined : "muted"}>
          {counts.length > 0
            ? `A change reaches ${data.truncated ? "at least " : ""}${new Intl.ListFormat("en-GB").format(counts).replace(/(?<=\d) /g, "\u00a0")}.`
            : definitions.length > 0
              ? "No table or reader that the gateway has seen depends on this."
              : "Nothing that the gateway has seen depends on this."}
        </p>
        {writes > 0 && (
          <p className="muted">
            It bears on {count(writes, "distinct write")}
            {data.writes_truncated && " or more"}.
          </p>
        )}
        {data.pending > 0 && (
          <p className="muted">Not counted: {count(data.pending, "statement")} still to be recorded.</p>
        )}
        {data.all_tenants === false && <p className="muted">Not counted: what only other tenants use.</p>}
        <Few most={6}>
          {reached
            .sort((a, b) => rank(a) - rank(b))
            .map((node) => (
              <Link key={node.id} node={node} note={node.indirect && "indirect"} />
            ))}
        </Few>
      </Section>
      <Unknowns title="Definitions" items={definitions} isCut={data.definitions_truncated} />
      <Unknowns title="Blind spots" items={data.blind_spots ?? []} isCut={data.blind_spots_truncated} />
    </>
  );
}

/** Each leads to the statement, table, view or routine that has the gap or the definition. */
function Unknowns({ title, items, isCut }: { title: string; items: Unknown[]; isCut?: boolean }) {
  if (items.length === 0 && !isCut) return null;
  return (
    <Section title={title} className="part">
      <Few>
        {items.map(({ code, detail, query_id, node }, index) => (
          <a key={index} className="entry" href={query_id ? queryHref(query_id) : node && changed({ node })}>
            <span className="clip" title={detail}>
              {detail}
            </span>
            <span className="muted small">{sentence(words(code))}</span>
          </a>
        ))}
      </Few>
      {isCut && <p className="muted">There are more.</p>}
    </Section>
  );
}

function Columns({ dataset }: { dataset: GraphNode }) {
  const { data } = useApi<Surroundings>(columnsUrl(dataset.id));
  const columns = data?.nodes.filter((node) => node.type === "column" && node.dataset === dataset.name) ?? [];
  if (columns.length === 0) return null;
  return (
    <Section title="Columns" className="part">
      <Few>
        {columns.map((column) => (
          <span key={column.id} className="spread">
            <a className="clip" href={changed({ node: column.id })} title={column.description ?? column.column}>
              <Name text={column.column!} />
            </a>
            <span className="figure clip">{column.data_type}</span>
          </span>
        ))}
      </Few>
    </Section>
  );
}

function Runs({ runs }: { runs: Summary[] }) {
  return (
    <Section title="Recent runs" className="part">
      {runs.length === 0 && <p className="muted">None is on record.</p>}
      <Few>
        {runs.map((run) => (
          <a key={run.query_id} className="entry" href={queryHref(run.query_id)}>
            <span className="clip">{run.user_question ?? <Sql text={sqlLine(run.query.sql)} />}</span>
            <span className="wrap muted small">
              <StatusMark statement={run} />
              {run.rows !== null && <span>{count(run.rows, "row")}</span>}
              <Ago time={run.timestamp} />
            </span>
          </a>
        ))}
      </Few>
    </Section>
  );
}
