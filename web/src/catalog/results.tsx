import type { GraphNode, Hit } from "../api/graph";
import { classes, count, sentence } from "../lib/format";
import { columnId, datasetId, qualifier, shortName } from "../lib/names";
import { href, nodeHref } from "../lib/route";
import { FreshnessText, Traits, VerdictBadge } from "../ui/badges";
import { kindOf, NodeLink, NodeTile } from "../ui/nodes";
import { CopyButton, Facts } from "../ui/parts";
import { Sql } from "../ui/Sql";

const MOST_COLUMNS = 6;

export function NodeRow({ node }: { node: GraphNode }) {
  const place = node.type === "dataset" ? qualifier(node.name) : node.dataset;
  return (
    <li>
      <NodeTile node={node} />
      <div>
        <a className={classes("clamp", node.dropped && "dropped")} href={nodeHref(node.id)}>
          {shortName(node.id)}
        </a>
        <p className="muted small clip" title={node.description ?? undefined}>
          {[
            sentence(kindOf(node)) + (place ? ` ${node.type === "dataset" ? "in" : "of"} ${place}` : ""),
            node.data_type,
            node.description,
          ]
            .filter(Boolean)
            .join(" · ")}
        </p>
      </div>
      <span className="wrap">
        <Traits of={node} />
        <VerdictBadge verdict={node.verdict} />
      </span>
    </li>
  );
}

export function HitCard({ hit, name }: { hit: Hit; name: string }) {
  const id = datasetId(hit.dataset);
  const asked = hit.questions.map((q) => (
    <a key={q} className="clip" href={href("activity", { q: q.slice(0, 200) })} title={q}>
      {q}
    </a>
  ));
  return (
    <article className="card hit">
      <header>
        <NodeTile node={{ id }} />
        <h3 className="clip" title={hit.dataset}>
          <a href={nodeHref(id)}>{name}</a>
        </h3>
        <VerdictBadge verdict={hit.verdict} />
      </header>
      {hit.description && <p className="clamp">{hit.description}</p>}
      <p className="wrap">
        <Traits of={hit} />
      </p>
      <Facts>
        {{
          "Matched on": sentence(hit.matched.join(", ")),
          Columns: hit.matched_columns.length > 0 && <MatchedColumns hit={hit} />,
          Answered: asked.length > 0 && asked.slice(0, 2),
          Used: `${count(hit.evidence.reads, "read")}, ${count(hit.evidence.writes, "write")}`,
          Freshness: !hit.dropped && <FreshnessText freshness={hit.freshness} />,
        }}
      </Facts>
      {!hit.dropped && (
        <div className="recipe">
          <span className="clamp">
            <Sql text={hit.how_to_query} />
          </span>
          <CopyButton text={hit.how_to_query} what="the query" />
        </div>
      )}
    </article>
  );
}

/** Those with a word of the question in their name, comment or tags. */
function MatchedColumns({ hit: { dataset, matched_columns } }: { hit: Hit }) {
  const rest = matched_columns.length - MOST_COLUMNS;
  return (
    <span className="wrap">
      {matched_columns.slice(0, MOST_COLUMNS).map((column) => (
        <NodeLink key={column} id={columnId(dataset, column)} name={column} />
      ))}
      {rest > 0 && <a href={nodeHref(datasetId(dataset))}>and {rest} more</a>}
    </span>
  );
}
