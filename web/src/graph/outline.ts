// What dagre is asked to lay out. A derivation is no node to it: it is a pill in the margin before its dataset.
// That halves the layers, and keeps a dataset's makers beside it.

import type { GraphEdge, GraphNode } from "../api/graph";
import { datasetId, typeOf } from "../lib/names";
import type { Card, Scene } from "./scene";

export const MARGIN = 84;
export const PILL_STEP = 30;

export interface Block {
  card: Card;
  pills: Card[];
  firstSlot: number; // 1 leaves the top free for an edge that goes straight to the dataset, and through no pill
  width: number;
  height: number;
}

export interface Outline {
  blocks: Block[];
  links: [from: number, to: number, weight: number][];
  blockOf: Map<string, number>; // for every card, pill and column
}

export const ownerOf = (node: GraphNode) => (node.dataset ? datasetId(node.dataset) : node.id);

export function outlineOf({ cards, edges, columnEdges }: Scene): Outline {
  const isPill = (card: Card) => card.node.type === "derivation";
  const pillsOf = Map.groupBy(cards.filter(isPill), (pill) => ownerOf(pill.node));
  const fedDirectly = new Set(edges.filter((edge) => typeOf(edge.from) !== "derivation").map((edge) => edge.to));
  const blocks = cards
    .filter((card) => !isPill(card))
    .map((card) => blockFor(card, pillsOf.get(card.node.id) ?? [], Number(fedDirectly.has(card.node.id))));
  const blockOf = new Map(blocks.flatMap((block, index) => members(block).map((node) => [node.id, index])));

  // Edges between datasets weigh more, so that a chain of tables comes out straight.
  const link = ({ from, to }: GraphEdge): Outline["links"][number] => [
    blockOf.get(from)!,
    blockOf.get(to)!,
    ["dataset", "derivation", "column"].includes(typeOf(to)) ? 4 : 1,
  ];
  // A traced column may reach past the neighbourhood, to cards that no other edge joins.
  const links = new Map([...edges, ...columnEdges].map(link).map((found) => [`${found[0]} ${found[1]}`, found]));
  return { blocks, blockOf, links: [...links.values()].filter(([from, to]) => from !== to) };
}

function blockFor(card: Card, pills: Card[], firstSlot: number): Block {
  const [width, height] = pills.length > 0 ? [MARGIN, (firstSlot + pills.length + 0.5) * PILL_STEP] : [0, 0];
  return { card, pills, firstSlot, width: card.width + width, height: Math.max(card.height, height) };
}

const members = ({ card, pills }: Block) => [card.node, ...card.columns, ...pills.map((pill) => pill.node)];
