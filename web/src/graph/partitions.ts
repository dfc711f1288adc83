// A partition is drawn inside its table's card, unless it is the very thing that was asked for.

import type { Graph, GraphNode } from "../api/graph";
import { cardOf, columnId, datasetId, nameOf } from "../lib/names";

/** Gives what turns a part of `whole` into the same part with each partition's nodes and edges moved to its table. */
export function partitionFolder(whole: Graph, kept: string[]): (graph: Graph) => Graph {
  const nodes = new Map(whole.nodes.map((node) => [node.id, node]));
  const keptCards = kept.map((id) => datasetId(nodes.get(id)?.dataset ?? nameOf(cardOf(id))));

  function tableOf(dataset: string): string {
    const node = nodes.get(datasetId(dataset));
    const parent = node?.is_partition && !keptCards.includes(node.id) && node.partition_of;
    return parent && nodes.has(datasetId(parent)) ? tableOf(parent) : dataset;
  }

  function folded(node: GraphNode): GraphNode {
    const dataset = node.type === "dataset" ? node.name : node.dataset;
    const table = dataset && tableOf(dataset);
    if (!table || table === dataset) return node;
    if (node.type === "derivation") return { ...node, dataset: table };
    const id = node.type === "dataset" ? datasetId(table) : columnId(table, node.column!);
    return { ...(nodes.get(id) ?? { ...node, id, name: nameOf(id), dataset: table }), indirect: node.indirect };
  }

  const idOf = (id: string) => (nodes.has(id) ? folded(nodes.get(id)!).id : id);
  return (graph) => ({
    ...graph,
    nodes: graph.nodes.map(folded),
    edges: graph.edges
      .filter((edge) => edge.partition !== "to_child") // One line between a child and its parent is enough.
      .map((edge) => ({ ...edge, from: idOf(edge.from), to: idOf(edge.to) }))
      .filter(({ from, to }) => from !== to),
  });
}
