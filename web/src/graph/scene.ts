// Decides what is drawn: which cards, which of their columns, which edges, and what is lit. It places nothing.

import type { Graph, GraphEdge, GraphNode } from "../api/graph";
import { cardOf, distinctNames, typeOf } from "../lib/names";
import { edgeKey, type Loaded } from "./load";
import { marksOf, type Mark } from "./marks";
import { ownerOf } from "./outline";

export const HEAD = 52;
export const ROW = 26;
export const MARK_ROW = 22;
export const MOST_MARKS = 4; // two to a row
const WIDTH = 208;
const PILL = { width: 66, height: 24 };
const FIRST_COLUMNS = 12;

export interface Card {
  node: GraphNode;
  columns: GraphNode[];
  unshown: number; // columns of an open dataset that are left out
  marks: Mark[];
  width: number;
  height: number;
}

export interface Scene {
  loaded: Loaded;
  cards: Card[];
  edges: GraphEdge[]; // between cards
  columnEdges: GraphEdge[];
  lit: Set<string> | null; // ids of nodes and keys of edges; null when nothing is selected
  name: (card: string) => string; // tells cards apart
}

const isColumn = (id: string) => typeOf(id) === "column";
const touchesColumn = (edge: GraphEdge) => isColumn(edge.from) || isColumn(edge.to);

export function sceneOf(loaded: Loaded): Scene {
  const { state, trace } = loaded;
  const wanted = [state.node, loaded.centre]
    .flatMap((id) => loaded.nodes.get(id ?? "") ?? [])
    .flatMap((node) => [node.id, ownerOf(node)]);
  const isPast = pastOf(loaded);
  const passes = (node?: GraphNode) =>
    !!node && (wanted.includes(node.id) || !(state.hide.includes(node.type) || isPast(node)));
  const isShown = (node: GraphNode) =>
    node.type !== "column" && passes(node) && passes(loaded.nodes.get(ownerOf(node)));
  const traced = trace ? pathOf(trace) : new Set<string>();
  const isListed = (column: GraphNode) =>
    traced.has(column.id) || !isPast(column) || loaded.nodes.get(ownerOf(column))?.dropped;
  const columns = Map.groupBy(
    loaded.nodes.values(),
    (node) => node.type === "column" && isListed(node) && ownerOf(node),
  );
  const cards = [...loaded.nodes.values()]
    .filter(isShown)
    .sort((a, b) => (a.id < b.id ? -1 : 1))
    .map((node) => cardFor(node, columns.get(node.id) ?? [], loaded, traced));

  const drawn = new Set(cards.flatMap((card) => [card.node, ...card.columns]).map((node) => node.id));
  const isDrawn = (edge: GraphEdge) => drawn.has(edge.from) && drawn.has(edge.to);
  // Nearly every UPDATE and DELETE reads its own table, so that loop is left to the panel.
  const isLoop = ({ from, to }: GraphEdge) =>
    typeOf(to) === "derivation" && cardOf(from) === `dataset:${loaded.nodes.get(to)?.dataset}`;
  const between = loaded.edges.filter((edge) => !touchesColumn(edge) && !isLoop(edge));
  const edges = withoutShortcuts(bridged(between, drawn).filter(isDrawn));
  const columnEdges = withoutShortcuts(
    loaded.edges.filter((edge) => isDrawn(edge) && !isLoop(edge) && isColumnFlow(edge, traced)),
  );
  const lit = traced.size > 0 ? traced : state.node && drawn.has(state.node) ? chainOf(state.node, edges) : null;
  return { loaded, cards, edges, columnEdges, lit, name: distinctNames(cards.map(({ node }) => node.id)) };
}

/** What is gone and feeds nothing any more is drawn only on request. A dropped table that is still asked for stays. */
function pastOf({ state, edges }: Loaded): (node: GraphNode) => boolean {
  const feeding = new Set(edges.filter((edge) => !edge.historical).map((edge) => edge.from));
  const isGone = (node: GraphNode) => !!node.dropped || (node.type === "derivation" && node.historical);
  return (node) => !state.past && state.only !== "dropped" && isGone(node) && !feeding.has(node.id);
}

/** A filter or join bears on every column after it. Their datasets say so, and those columns are left out. */
function pathOf({ nodes, edges }: Graph): Set<string> {
  const path = new Set(
    nodes.filter((node) => node.type !== "column" || !node.indirect).flatMap((node) => [node.id, ownerOf(node)]),
  );
  return new Set([...path, ...edges.filter((edge) => path.has(edge.from) && path.has(edge.to)).map(edgeKey)]);
}

function cardFor(node: GraphNode, known: GraphNode[], { state }: Loaded, traced: Set<string>): Card {
  if (node.type === "derivation") return { node, columns: [], unshown: 0, marks: [], ...PILL };
  const open = state.open.includes(node.id);
  const most = !open ? 0 : state.all.includes(node.id) || known.length <= FIRST_COLUMNS + 1 ? Infinity : FIRST_COLUMNS;
  const columns = known.filter((column, index) => index < most || traced.has(column.id));
  const unshown = open ? known.length - columns.length : 0;
  const rows = columns.length + Math.min(unshown, 1);
  const marks = marksOf(node);
  const foot = Math.ceil(Math.min(marks.length, MOST_MARKS) / 2) * MARK_ROW;
  return { node, columns, unshown, marks, width: WIDTH, height: HEAD + rows * ROW + foot + (rows + foot > 0 ? 6 : 0) };
}

/** Values between columns always show. A column's readers and the rows that it shapes show once it is traced. */
function isColumnFlow(edge: GraphEdge, traced: Set<string>): boolean {
  if (isColumn(edge.from) && isColumn(edge.to)) return true;
  if (!touchesColumn(edge) || !traced.has(edgeKey(edge)) || typeOf(edge.from) === "derivation") return false;
  return typeOf(edge.to) !== "derivation" || edge.shapes_rows;
}

/** Joins the two sides of each hidden derivation, so that hiding them breaks no chain. */
function bridged(edges: GraphEdge[], drawn: Set<string>): GraphEdge[] {
  const outgoing = Map.groupBy(edges, (edge) => edge.from);
  const onward = (edge: GraphEdge) =>
    typeOf(edge.to) === "derivation" && !drawn.has(edge.to)
      ? (outgoing.get(edge.to) ?? []).map(({ to }) => ({ ...edge, to }))
      : [edge];
  const joined = edges.flatMap(onward);
  joined.sort((a, b) => a.evidence.runs - b.evidence.runs); // Of several between two cards, the busiest stays.
  return [...new Map(joined.map((edge) => [edgeKey(edge), edge])).values()].sort((a, b) =>
    edgeKey(a) < edgeKey(b) ? -1 : 1,
  );
}

/** An agent's own edge says nothing new when one of its questions already leads there. */
function withoutShortcuts(edges: GraphEdge[]): GraphEdge[] {
  const asked = Map.groupBy(
    edges.filter((edge) => typeOf(edge.to) === "question"),
    (edge) => edge.to,
  );
  const implied = new Set(
    edges.flatMap(({ from, to }) => (asked.get(from) ?? []).map((read) => edgeKey({ from: read.from, to }))),
  );
  return edges.filter((edge) => !implied.has(edgeKey(edge)));
}

/** A node, its ancestors and descendants, and the edges on the way. */
function chainOf(start: string, edges: GraphEdge[]): Set<string> {
  const chain = new Set([start]);
  for (const [near, far] of [
    ["from", "to"],
    ["to", "from"],
  ] as const) {
    const leaving = Map.groupBy(edges, (edge) => edge[near]);
    const reached = new Set([start]);
    for (const id of reached) {
      for (const edge of leaving.get(id) ?? []) {
        reached.add(edge[far]);
        chain.add(edge[far]).add(edgeKey(edge));
      }
    }
  }
  return chain;
}
