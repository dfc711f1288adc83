import { Crosshair, List, ScanEye, Stamp } from "lucide-react";
import type { GraphNode } from "../../api/graph";
import { sentence, words } from "../../lib/format";
import { datasetId, shortName } from "../../lib/names";
import { auditHref, changed, href, type Values } from "../../lib/route";
import { FreshnessText, Traits, VerdictBadge } from "../../ui/badges";
import { kindOf, NodeLink, NodeTile } from "../../ui/nodes";
import { Ago, Facts } from "../../ui/parts";
import { Sql } from "../../ui/Sql";
import { CONDITIONS } from "../conditions";
import { NO_FILTERS, NO_NEIGHBOURHOOD, selectHref } from "../state";

const AUTHORITIES = { authoritative: "System of record", derived: "Derived", undeclared: "Not declared" };

export function activityOf({ id, type, name, dataset }: GraphNode): Values | undefined {
  if (type === "dataset" || type === "derivation") return { table: dataset ?? name };
  if (type === "question") return { q: name.slice(0, 200) };
  if (["dashboard", "model", "feature_view"].includes(type)) return { consumer: id };
  return ["column", "agent", "source"].includes(type) ? { [type]: name } : undefined;
}

export function About({ node }: { node: GraphNode }) {
  const named = ["dataset", "column", "routine"].includes(node.type);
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
          Dataset: node.dataset && <Dataset name={node.dataset} />,
          [node.is_partition ? "Partition of" : "Inherits from"]: node.partition_of && (
            <Dataset name={node.partition_of} />
          ),
          Type: node.data_type,
          Expression: node.expression && <Sql text={node.expression} />,
          Operation: node.operation && sentence(words(node.operation)),
          Authority: node.authority && AUTHORITIES[node.authority],
          Freshness: node.freshness && !node.dropped && (
            <>
              <FreshnessText freshness={node.freshness} />
              {CONDITIONS.stale.holds(node) && <p className="muted">{CONDITIONS.stale.reason}</p>}
            </>
          ),
          "Last used": node.last_seen && <Ago time={node.last_seen} />,
        }}
      </Facts>
      <Actions node={node} />
    </div>
  );
}

function Actions({ node }: { node: GraphNode }) {
  const activity = activityOf(node);
  return (
    <p className="wrap">
      <a className="button" href={changed({ ...NO_NEIGHBOURHOOD, ...NO_FILTERS, focus: node.id })}>
        <Crosshair />
        Focus
      </a>
      {activity && (
        <a className="button" href={href("activity", activity)}>
          <List />
          Activity
        </a>
      )}
      {node.type === "column" && (
        <a className="button" href={auditHref({ column: node.name })} title="Who received its values">
          <ScanEye />
          Audit
        </a>
      )}
      {node.kind === "table" && !node.dropped && (
        <a className="button" href={href("row", { dataset: node.name })} title="What put each field of a row there">
          <Stamp />
          Rows
        </a>
      )}
    </p>
  );
}

const Dataset = ({ name }: { name: string }) => <NodeLink id={datasetId(name)} to={selectHref(datasetId(name))} />;

/** It breaks at its dots. */
function FullName({ name }: { name: string }) {
  return <code>{name.split(/(?<=\.)/).flatMap((part, index) => [part, <wbr key={index} />])}</code>;
}
