// Asks the API for all that an address shows, and merges the replies.

import { api, neighbourhood, type ApiError } from "../api/client";
import type { Graph, GraphEdge, GraphNode, Surroundings, Unknown } from "../api/graph";
import { cardOf, datasetId, typeOf } from "../lib/names";
import type { Values } from "../lib/route";
import { CONDITIONS } from "./conditions";
import { partitionFolder } from "./partitions";
import { columnsUrl, impactUrl, nodeUrl, provenanceUrl, type Get } from "./requests";
import type { GraphState } from "./state";

export const MOST_CARDS = 500;
const MOST_FETCHED = 2000; // more than are drawn, since hiding a type may bring a graph under the limit
const MOST_AROUND = 120;

export interface Loaded {
  state: GraphState;
  nodes: Map<string, GraphNode>;
  edges: GraphEdge[];
  centre: string | null; // set when this is a neighbourhood
  tooLarge: boolean; // it is one because the whole is too large
  truncated: boolean;
  pending: number;
  trace: Graph | null; // everything before and after the selected column
  blindSpots: Unknown[]; // of the selected node's impact
}

/** What the address must also say, so that the next choice or a reload draws the same. */
export interface Amendment {
  amend: Values;
}

export async function load(state: GraphState, get: Get): Promise<Loaded | Amendment> {
  const [renamed, whole] = await Promise.all([presentIds(state, get), state.focus ? null : wholeGraph(state, get)]);
  if (renamed) return renamed;
  const { node } = state;
  const tooLarge = whole !== null && !state.only && isTooLarge(whole, state);
  const near = whole === null || tooLarge ? await neighbourhoodOf(state, whole, get) : null;
  if (tooLarge && !state.around) return { amend: { around: near!.node } };

  const parts = [(near ?? whole)!, ...(await available(state.more.map((id) => around(id, 1, state, get))))];
  if (node && (state.only || !has(parts, cardOf(node)))) {
    const [beside] = await available([around(node, 1, state, get)]);
    if (beside && near && !state.more.includes(cardOf(node))) return reachingOut(state, parts, beside);
    parts.push(...(beside ? [beside] : []));
  }
  const [opened, chosen] = await Promise.all([
    available(state.open.map((dataset) => columnsOf(dataset, state, get))),
    chosenOf(state, get),
  ]);
  const all = merged([...opened, ...parts, ...(chosen.trace ? [chosen.trace] : [])]);
  const fold = partitionFolder(all, [node ?? "", near?.node ?? ""]);
  const { nodes, edges, pending } = merged([fold(all)]);
  return {
    state,
    nodes: new Map(nodes.map((found) => [found.id, found])),
    edges,
    centre: near?.node ?? null,
    tooLarge,
    truncated: parts.some((part) => part.truncated),
    pending,
    trace: chosen.trace && fold(chosen.trace),
    blindSpots: chosen.blindSpots,
  };
}

/** A link outlives a rename: the gateway's 404 says what the table or column is called now. */
async function presentIds(state: GraphState, get: Get): Promise<Amendment | null> {
  const renamedTo = (error: ApiError) => error.renamedTo;
  const now = (id: string | null) => id && get(nodeUrl(id, state)).then(() => null, renamedTo);
  const [node, focus, around] = await Promise.all([state.node, state.focus, state.around].map(now));
  if (!node && !focus && !around) return null;
  const was = node ? state.node : state.was;
  return { amend: { node: node ?? state.node, was, focus: focus ?? state.focus, around: around ?? state.around } };
}

async function wholeGraph({ tag, authority, only, past, scale }: GraphState, get: Get): Promise<Graph> {
  const limit = MOST_FETCHED * (only ? scale : 1);
  const whole = await get<Graph>(api("lineage", { columns: false, tag, authority, historical: past, limit }));
  if (!only) return whole;
  const matching = whole.nodes.filter((node) => node.type !== "derivation" && CONDITIONS[only].holds(node));
  const kept = new Set(matching.slice(0, MOST_CARDS * scale).map(({ id }) => id));
  const nodes = whole.nodes.filter(({ id, dataset }) => kept.has(dataset ? datasetId(dataset) : id));
  return { ...whole, nodes, truncated: whole.truncated || matching.length > kept.size };
}

function around(node: string, depth: number, { scale, past }: GraphState, get: Get) {
  return get<Surroundings>(neighbourhood(cardOf(node), { depth, limit: MOST_AROUND * scale, historical: past }));
}

/** A graph that is too large opens around the node that the link names, or else around its busiest dataset. */
async function neighbourhoodOf(state: GraphState, whole: Graph | null, get: Get): Promise<Surroundings> {
  const centre = state.focus ?? state.around;
  if (centre) return around(centre, 2, state, get);
  const [chosen] = state.node ? await available([around(state.node, 2, state, get)]) : [];
  return chosen ?? around(busiest(whole!), 2, state, get);
}

/** A choice from outside the neighbourhood joins it if the two touch, and otherwise takes its place. */
function reachingOut(state: GraphState, parts: Graph[], beside: Surroundings): Amendment {
  const card = cardOf(state.node!);
  if (beside.nodes.some(({ id }) => has(parts, id))) return { amend: { more: [...state.more, card] } };
  return { amend: { [state.focus ? "focus" : "around"]: card, more: null } };
}

const has = (parts: Graph[], node: string) => parts.some((part) => part.nodes.some(({ id }) => id === node));

function isTooLarge({ nodes, truncated }: Graph, { hide }: GraphState): boolean {
  return truncated || nodes.filter((node) => !hide.includes(node.type)).length > MOST_CARDS;
}

/** The dataset with the most edges. */
function busiest({ nodes, edges }: Graph): string {
  const degrees = new Map<string, number>();
  for (const id of edges.flatMap((edge) => [edge.from, edge.to])) degrees.set(id, (degrees.get(id) ?? 0) + 1);
  const weight = (node: GraphNode) => (node.type === "dataset" ? (degrees.get(node.id) ?? 0) : -1);
  return nodes.reduce((best, node) => (weight(node) > weight(best) ? node : best)).id;
}

async function chosenOf(state: GraphState, get: Get): Promise<Pick<Loaded, "trace" | "blindSpots">> {
  const { node } = state;
  if (!node || !["column", "dataset", "routine"].includes(typeOf(node))) return { trace: null, blindSpots: [] };
  const urls = [...(typeOf(node) === "column" ? [provenanceUrl(node, state)] : []), impactUrl(node, state)];
  const replies = await available(urls.map((url) => get<Surroundings>(url)));
  return { trace: typeOf(node) === "column" ? merged(replies) : null, blindSpots: replies.at(-1)?.blind_spots ?? [] };
}

/** An old link may name a node that is gone. The rest of it is still worth drawing. */
async function available<T extends Graph>(requests: Promise<T>[]): Promise<T[]> {
  const absent = (error: ApiError) => (error.status === 404 ? null : Promise.reject(error));
  return (await Promise.all(requests.map((request) => request.catch(absent)))).flatMap((reply) => reply ?? []);
}

/** In the table's order, with their edges. */
async function columnsOf(dataset: string, state: GraphState, get: Get): Promise<Graph> {
  const graph = await get<Graph>(columnsUrl(dataset, state));
  return { ...graph, nodes: graph.nodes.filter(({ id, type }) => type === "column" && cardOf(id) === dataset) };
}

export const edgeKey = ({ from, to }: { from: string; to: string }) => `${from}\0${to}`;

function merged(graphs: Graph[]): Graph {
  return {
    nodes: [...new Map(graphs.flatMap((graph) => graph.nodes).map((node) => [node.id, node])).values()],
    edges: [...new Map(graphs.flatMap((graph) => graph.edges).map((edge) => [edgeKey(edge), edge])).values()],
    truncated: graphs.some((graph) => graph.truncated),
    pending: Math.max(0, ...graphs.map((graph) => graph.pending)),
  };
}
