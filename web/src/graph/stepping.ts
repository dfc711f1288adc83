// Where an arrow key leads from a card, a pill or a column.

import type { Rect } from "@xyflow/react";
import type { Drawing } from "./drawing";

/** Layer by layer, from the top of each. Up and Down go through it, so they reach every node. */
export const readingOrder = ({ places }: Drawing) =>
  [...places].sort(([, a], [, b]) => a.x - b.x || a.y - b.y).map(([id]) => id);

export function stepFrom(node: string, key: string, drawing: Drawing): string | undefined {
  if (key === "ArrowLeft" || key === "ArrowRight") return beside(node, key === "ArrowLeft" ? -1 : 1, drawing);
  const order = readingOrder(drawing);
  return order[order.indexOf(node) + (key === "ArrowUp" ? -1 : 1)];
}

/** Along an edge if one leads that way, and otherwise to whatever is nearest. */
function beside(node: string, side: number, { places, curves }: Drawing): string | undefined {
  const from = places.get(node);
  if (!from) return;
  const joined = curves.flatMap(({ edge }) => (edge.from === node ? edge.to : edge.to === node ? edge.from : []));
  const distance = (place: Rect) => Math.abs(place.x - from.x) + 2 * Math.abs(place.y - from.y);
  const nearest = (ids: string[]) =>
    ids
      .filter((id) => (places.get(id)!.x - from.x) * side > 0)
      .sort((a, b) => distance(places.get(a)!) - distance(places.get(b)!))[0];
  return nearest(joined) ?? nearest([...places.keys()]);
}
