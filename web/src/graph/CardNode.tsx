import type { Node, NodeProps } from "@xyflow/react";
import { ChevronDown, ChevronUp, Landmark, Plus } from "lucide-react";
import type { GraphNode } from "../api/graph";
import { classes, count, sentence, words } from "../lib/format";
import { bareName, qualifier, shortName, tableName } from "../lib/names";
import { update } from "../lib/route";
import { VERDICTS } from "../ui/badges";
import { Name } from "../ui/Name";
import { kindOf, NodeTile } from "../ui/nodes";
import { HEAD, ROW, type Card, type Scene } from "./scene";
import { select, toggled } from "./state";

export type FlowNode = Node<{ card: Card; scene: Scene }, "card">;

const OPERATIONS: Record<string, string> = { create_table_as: "create", create_materialized_view: "create" };

export function CardNode({ data: { card, scene } }: NodeProps<FlowNode>) {
  const { node } = card;
  const { state, centre } = scene.loaded;
  const look = classes(node.verdict, node.historical && "historical", scene.lit && !scene.lit.has(node.id) && "faded");
  if (node.type === "derivation") return <Pill node={node} look={look} selected={state.node === node.id} />;

  const expands = centre && centre !== node.id && !state.more.includes(node.id);
  return (
    <div className={classes("node", look, state.node === node.id && "selected")}>
      <div className="node-head" style={{ height: HEAD }}>
        <Title node={node} selected={state.node === node.id} />
        {node.type === "dataset" && <Opener node={node} scene={scene} />}
      </div>
      {card.columns.map((column) => (
        <ColumnRow key={column.id} column={column} scene={scene} />
      ))}
      {card.unshown > 0 && (
        <button
          className="node-row rest"
          data-node={node.id}
          style={{ height: ROW }}
          onClick={() => update({ all: [...state.all, node.id] })}
        >
          {count(card.unshown, "more column")}
        </button>
      )}
      {expands && (
        <button
          className="expand"
          data-node={node.id}
          aria-label={`Add the neighbours of ${shortName(node.id)}`}
          title="Add its neighbours"
          onClick={() => update({ more: [...state.more, node.id] })}
        >
          <Plus />
        </button>
      )}
    </div>
  );
}

function describe(node: GraphNode): string {
  return [`${sentence(kindOf(node))} ${shortName(node.id)}`, node.verdict, node.historical && "historical"]
    .filter(Boolean)
    .join(", ");
}

const contentsOf = (node: GraphNode) => (node.partitions ? count(node.partitions, "partition") : kindOf(node));

function VerdictIcon({ node: { verdict } }: { node: GraphNode }) {
  const Icon = verdict && VERDICTS[verdict].Icon;
  return Icon && <Icon className="verdict" />;
}

function Title({ node, selected }: { node: GraphNode; selected: boolean }) {
  const dataset = node.type === "dataset";
  return (
    <button
      className="node-title"
      data-node={node.id}
      aria-label={describe(node)}
      aria-pressed={selected}
      title={node.name}
      onClick={() => select(node.id)}
    >
      <span className="marked">
        <NodeTile node={node} />
        <VerdictIcon node={node} />
      </span>
      {node.type === "question" ? (
        <span className="clamp question">{node.name.slice(0, 200)}</span>
      ) : (
        <span className="names">
          <strong>
            <Name text={dataset ? bareName(node.name) : shortName(node.id)} />
          </strong>
          <small>
            <span className="clip">
              {dataset ? `${qualifier(tableName(node.name))} · ${contentsOf(node)}` : kindOf(node)}
            </span>
            {node.authority === "authoritative" && <Landmark aria-label="System of record" />}
          </small>
        </span>
      )}
    </button>
  );
}

function Pill({ node, look, selected }: { node: GraphNode; look: string; selected: boolean }) {
  const operation = node.operation ?? "";
  return (
    <button
      className={classes("node pill", look, selected && "selected")}
      data-node={node.id}
      aria-label={describe(node)}
      aria-pressed={selected}
      title={`${sentence(words(operation))}: ${node.dataset}`}
      onClick={() => select(node.id)}
    >
      <VerdictIcon node={node} />
      <span className="clip">{OPERATIONS[operation] ?? words(operation)}</span>
    </button>
  );
}

function Opener({ node, scene }: { node: GraphNode; scene: Scene }) {
  const { open, all } = scene.loaded.state;
  const isOpen = open.includes(node.id);
  return (
    <button
      className="icon-button compact"
      data-node={node.id}
      aria-label={`Columns of ${shortName(node.id)}`}
      aria-expanded={isOpen}
      title={isOpen ? "Hide columns" : "Show columns"}
      onClick={() => update({ open: toggled(open, node.id), all: all.filter((id) => id !== node.id) })}
    >
      {isOpen ? <ChevronUp /> : <ChevronDown />}
    </button>
  );
}

function ColumnRow({ column, scene }: { column: GraphNode; scene: Scene }) {
  const lit = scene.loaded.trace && scene.lit?.has(column.id);
  return (
    <button
      className={classes("node-row", lit && "lit", column.historical && "historical")}
      style={{ height: ROW }}
      data-node={column.id}
      aria-label={describe(column)}
      aria-pressed={scene.loaded.state.node === column.id}
      title={column.column}
      onClick={() => select(column.id)}
    >
      <Name text={column.column!} />
      <small className="clip">{column.data_type?.replace(/\(.*/, "")}</small>
    </button>
  );
}
