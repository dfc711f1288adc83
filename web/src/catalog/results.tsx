import type { GraphNode, Hit } from "../api/graph";
import { count, sentence } from "../lib/format";
import { datasetId, qualifier, shortName } from "../lib/names";
import { href, nodeHref } from "../lib/route";
import { FreshnessText, Traits, VerdictBadge } from "../ui/badges";
import { kindOf, NodeTile } from "../ui/nodes";
import { CopyButton, Facts } from "../ui/parts";
import { Sql } from "../ui/Sql";

export function NodeRow({ node }: { node: GraphNode }) {
  const place = node.type === "dataset" ? qualifier(node.name) : node.dataset;
  return (
    <li>
      <NodeTile node={node} />
      <div>
        <a className="clamp" href={nodeHref(node.id)}>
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

export function HitCard({ hit }: { hit: Hit }) {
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
          <a href={nodeHref(id)}>{shortName(id)}</a>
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
          Answered: asked.length > 0 && asked.slice(0, 2),
          Used: `${count(hit.evidence.reads, "read")}, ${count(hit.evidence.writes, "write")}`,
          Freshness: <FreshnessText freshness={hit.freshness} />,
        }}
      </Facts>
      <div className="recipe">
        <span className="clamp">
          <Sql text={hit.how_to_query} />
        </span>
        <CopyButton text={hit.how_to_query} what="the query" />
      </div>
    </article>
  );
}
