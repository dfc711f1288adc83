// Asks the API for all that an address shows, and merges the replies.

import { api, neighbourhood } from "../api/client";
import type { Graph, GraphEdge, GraphNode, Surroundings } from "../api/graph";
import { cardOf, typeOf } from "../lib/names";
import { partitionFolder } from "./partitions";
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
  trace: Graph | null; // everything before and after the selected column
}

export type Get = <T>(url: string) => Promise<T>;

export const columnsUrl = (dataset: string) => neighbourhood(dataset, { columns: true, limit: 5000 });
export const impactUrl = (node: string) => api("lineage/impact", { node });

export async function load(state: GraphState, get: Get): Promise<Loaded> {
  const around = (node: string, depth: number) =>
    get<Surroundings>(neighbourhood(cardOf(node), { depth, limit: MOST_AROUND }));
  const { tag, authority, node } = state;
  const whole = state.focus
    ? null
    : await get<Graph>(api("lineage", { columns: false, tag, authority, limit: MOST_FETCHED }));
  const tooLarge = whole !== null && isTooLarge(whole, state);
  const near = whole === null || tooLarge ? await around(state.focus ?? busiest(whole!), 2) : null;

  const parts = [(near ?? whole)!, ...(await available(state.more.map((id) => around(id, 1))))];
  if (node && !parts.some((part) => part.nodes.some(({ id }) => id === cardOf(node)))) {
    parts.push(...(await available([around(node, 1)])));
  }
  const [opened, trace] = await Promise.all([
    available(state.open.map((dataset) => columnsOf(dataset, get))),
    node && typeOf(node) === "column" ? traceOf(node, get) : null,
  ]);
  const all = merged([...opened, ...parts, ...(trace ? [trace] : [])]);
  const fold = partitionFolder(all, [node ?? "", near?.node ?? ""]);
  const { nodes, edges, truncated } = merged([fold(all)]);
  const byId = new Map(nodes.map((found) => [found.id, found]));
  return { state, nodes: byId, edges, centre: near?.node ?? null, tooLarge, truncated, trace: trace && fold(trace) };
}

function isTooLarge({ nodes, truncated }: Graph, { hide }: GraphState): boolean {
  return truncated || nodes.filter((node) => !hide.includes(node.type)).length > MOST_CARDS;
}

/** Where a large graph opens: the dataset with the most edges. */
function busiest({ nodes, edges }: Graph): string {
  const degrees = new Map<string, number>();
  for (const id of edges.flatMap((edge) => [edge.from, edge.to])) degrees.set(id, (degrees.get(id) ?? 0) + 1);
  const weight = (node: GraphNode) => (node.type === "dataset" ? (degrees.get(node.id) ?? 0) : -1);
  return nodes.reduce((best, node) => (weight(node) > weight(best) ? node : best)).id;
}

async function traceOf(node: string, get: Get): Promise<Graph> {
  return merged(await available([get<Graph>(api("lineage/provenance", { node })), get<Graph>(impactUrl(node))]));
}

/** An old link may name a node that is gone. The rest of it is still worth drawing. */
async function available(requests: Promise<Graph>[]): Promise<Graph[]> {
  const absent = (error: { status?: number }) => (error.status === 404 ? [] : Promise.reject(error));
  return (await Promise.all(requests.map((request) => request.catch(absent)))).flat();
}

/** In the table's order, with their edges. */
async function columnsOf(dataset: string, get: Get): Promise<Graph> {
  const graph = await get<Graph>(columnsUrl(dataset));
  return { ...graph, nodes: graph.nodes.filter(({ id, type }) => type === "column" && cardOf(id) === dataset) };
}

export const edgeKey = ({ from, to }: { from: string; to: string }) => `${from}\0${to}`;

function merged(graphs: Graph[]): Graph {
  return {
    nodes: [...new Map(graphs.flatMap((graph) => graph.nodes).map((node) => [node.id, node])).values()],
    edges: [...new Map(graphs.flatMap((graph) => graph.edges).map((edge) => [edgeKey(edge), edge])).values()],
    truncated: graphs.some((graph) => graph.truncated),
  };
}
