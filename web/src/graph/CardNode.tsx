import type { Node, NodeProps } from "@xyflow/react";
import { ChevronDown, ChevronUp, EyeOff, Landmark, Plus } from "lucide-react";
import { useState } from "react";
import type { GraphNode } from "../api/graph";
import { classes, count, sentence, words } from "../lib/format";
import { bareName, cardOf, qualifier, shortName } from "../lib/names";
import { update } from "../lib/route";
import { VERDICTS } from "../ui/badges";
import { Name } from "../ui/Name";
import { kindOf, NodeTile } from "../ui/nodes";
import { marksOf, tagMarksOf, type Mark } from "./marks";
import { HEAD, MARK_ROW, MOST_MARKS, ROW, type Card, type Scene } from "./scene";
import { select, toggled } from "./state";

export type FlowNode = Node<{ card: Card; scene: Scene }, "card">;

const OPERATIONS: Record<string, string> = { create_table_as: "create", create_materialized_view: "create" };

/** The arrow keys go from node to node. Tab stops only at the further buttons of the card that the keyboard is in. */
export function CardNode({ data: { card, scene } }: NodeProps<FlowNode>) {
  const [entered, setEntered] = useState(false);
  const { node } = card;
  const { state, centre } = scene.loaded;
  const hidden = hiddenFrom(node, scene);
  const faded = scene.lit && !scene.lit.has(node.id) && !hidden;
  const look = classes(node.verdict, node.historical && "historical", faded && "faded");
  if (node.type === "derivation") return <Pill node={node} look={look} selected={state.node === node.id} />;

  const button = { "data-node": node.id, tabIndex: entered ? 0 : -1 };
  const expands = centre && centre !== node.id && !state.more.includes(node.id);
  return (
    <div
      className={classes("node", look, state.node === node.id && "selected", !!node.partitions && "stacked")}
      onFocus={() => setEntered(true)}
      onBlur={(event) => setEntered(event.currentTarget.contains(event.relatedTarget))}
    >
      <div className="node-head" style={{ height: HEAD }}>
        <Title node={node} scene={scene} />
        {node.type === "dataset" && <Opener node={node} scene={scene} {...button} />}
      </div>
      {card.columns.map((column) => (
        <ColumnRow key={column.id} column={column} scene={scene} />
      ))}
      {card.unshown > 0 && (
        <button
          className="node-row rest"
          {...button}
          style={{ height: ROW }}
          onClick={() => update({ all: [...state.all, node.id] })}
        >
          {count(card.unshown, "more column")}
        </button>
      )}
      <Marks marks={card.marks} />
      {hidden && (
        <span className="blind" title={hidden.meaning}>
          <EyeOff />
          {hidden.text}
        </span>
      )}
      {expands && (
        <button
          className="expand"
          {...button}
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

/** The selected card counts the blind spots of its impact, and each card that is one says so. */
function hiddenFrom({ id }: GraphNode, { loaded: { state, blindSpots } }: Scene) {
  const isChosen = id === cardOf(state.node ?? "");
  const spots = isChosen ? blindSpots : blindSpots.filter(({ node }) => node === id);
  if (spots.length === 0) return null;
  const meaning = spots.map(({ detail }) => detail).join("\n");
  return { text: isChosen ? count(spots.length, "blind spot") : "Blind spot", meaning };
}

function describe(node: GraphNode, name = shortName(node.id)): string {
  const marks = marksOf(node).map(({ text, look }) =>
    look === "own" ? `tag ${text}` : look === "inherited" ? `inherited tag ${text}` : text.toLowerCase(),
  );
  const traits = new Set([node.verdict, node.historical && !node.dropped && "historical", ...marks]);
  return [`${sentence(kindOf(node))} ${name}`, ...traits].filter(Boolean).join(", ");
}

function VerdictIcon({ node: { verdict } }: { node: GraphNode }) {
  const Icon = verdict && VERDICTS[verdict].Icon;
  return Icon && <Icon className="verdict" />;
}

/** The two lines of a card's title. A routine's argument types may hold dots, and stay with its name. */
function linesOf(node: GraphNode, name: string): [string, string] {
  const contents = node.partitions ? count(node.partitions, "partition") : kindOf(node);
  if (node.type !== "dataset" && node.type !== "routine") return [name, contents];
  const types = node.type === "routine" ? (name.match(/\(.*\)$/s)?.[0] ?? "") : "";
  const dottedName = name.slice(0, name.length - types.length);
  return [bareName(dottedName) + types, `${qualifier(dottedName)} · ${contents}`];
}

function Title({ node, scene }: { node: GraphNode; scene: Scene }) {
  const name = scene.name(node.id);
  const [title, subtitle] = linesOf(node, name);
  return (
    <button
      className="node-title"
      data-node={node.id}
      tabIndex={-1}
      aria-label={describe(node, name)}
      aria-pressed={scene.loaded.state.node === node.id}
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
          <strong className={node.dropped ? "dropped" : undefined}>
            <Name text={title} />
          </strong>
          <small>
            <span className="clip">{subtitle}</span>
            {node.authority === "authoritative" && <Landmark aria-label="System of record" />}
          </small>
        </span>
      )}
    </button>
  );
}

function Marks({ marks }: { marks: Mark[] }) {
  if (marks.length === 0) return null;
  const shown = marks.length > MOST_MARKS ? marks.slice(0, MOST_MARKS - 1) : marks;
  const rest = marks.slice(shown.length);
  return (
    <div className="marks" style={{ gridAutoRows: MARK_ROW }} aria-hidden>
      {shown.map(({ text, meaning, look, Icon }, index) => (
        <span key={index} className={`mark ${look}`} title={meaning}>
          <Icon />
          <span className="clip">{text}</span>
        </span>
      ))}
      {rest.length > 0 && (
        <span className="mark" title={rest.map(({ text }) => text).join(", ")}>
          {rest.length} more
        </span>
      )}
    </div>
  );
}

function Pill({ node, look, selected }: { node: GraphNode; look: string; selected: boolean }) {
  const operation = node.operation ?? "";
  return (
    <button
      className={classes("node pill", look, selected && "selected")}
      data-node={node.id}
      tabIndex={-1}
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

function Opener({ node, scene, ...button }: { node: GraphNode; scene: Scene; tabIndex: number }) {
  const { open, all } = scene.loaded.state;
  const isOpen = open.includes(node.id);
  return (
    <button
      className="icon-button compact"
      {...button}
      aria-label={`Columns of ${scene.name(node.id)}`}
      aria-expanded={isOpen}
      title={isOpen ? "Hide columns" : "Show columns"}
      onClick={() => update({ open: toggled(open, node.id), all: all.filter((id) => id !== node.id) })}
    >
      {isOpen ? <ChevronUp /> : <ChevronDown />}
    </button>
  );
}

/** A column that a view computes is a step, and shows its expression in place of its type. */
function ColumnRow({ column, scene }: { column: GraphNode; scene: Scene }) {
  const lit = scene.loaded.trace && scene.lit?.has(column.id);
  const [tag] = tagMarksOf(column);
  const meanings = tagMarksOf(column).map(({ meaning }) => meaning);
  const { expression, data_type, dropped } = column;
  return (
    <button
      className={classes("node-row", lit && "lit")}
      style={{ height: ROW }}
      data-node={column.id}
      tabIndex={-1}
      aria-label={describe(column)}
      aria-pressed={scene.loaded.state.node === column.id}
      title={[expression ? `${column.column} = ${expression}` : column.column, ...meanings].join("\n")}
      onClick={() => select(column.id)}
    >
      <span className={dropped ? "dropped" : undefined}>
        <Name text={column.column!} />
      </span>
      {tag && <tag.Icon className={tag.look} />}
      <small className={classes("clip", expression && "expression")}>
        {dropped ? "dropped" : expression ? `= ${expression}` : data_type?.replace(/\(.*/, "")}
      </small>
    </button>
  );
}
