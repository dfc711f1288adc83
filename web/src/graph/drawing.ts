// Turns a scene and its layout into rectangles and curves.

import type { Rect } from "@xyflow/react";
import type { GraphEdge } from "../api/graph";
import { edgeKey } from "./load";
import { MARGIN, PILL_STEP, type Outline } from "./outline";
import { HEAD, ROW, type Scene } from "./scene";
import type { Layout, Point } from "./worker";

const ARROW = 5;
const RETURN_OFFSET = 8; // keeps an edge that runs right to left off its opposite

export interface Curve {
  key: string;
  edge: GraphEdge;
  ofColumn: boolean;
  path: string;
  end: Point;
}

export interface Drawing {
  scene: Scene;
  places: Map<string, Rect>; // of cards, pills and columns
  curves: Curve[];
}

/** The left and right sides of the layer whose middle is at `x`. */
type Sides = (x: number) => [left: number, right: number];

export function draw(scene: Scene, outline: Outline, layout: Layout): Drawing {
  const sides = sidesOf(outline, layout);
  const places = placesOf(outline, layout, sides);
  const routes = new Map(outline.links.map(([from, to], index) => [`${from} ${to}`, layout.routes[index]!]));

  // An edge bends only between layers and crosses each on the level, so that it passes under no card.
  function curveOf(edge: GraphEdge, ofColumn: boolean): Curve {
    const [from, to] = [outline.blockOf.get(edge.from)!, outline.blockOf.get(edge.to)!];
    const level = (routes.get(`${from} ${to}`) ?? []).flatMap(({ x, y }) => sides(x).map((side) => ({ x: side, y })));
    const card = places.get(outline.blocks[to]!.card.node.id)!;
    const shape = shapeOf(places.get(edge.from)!, places.get(edge.to)!, card, level, sides(layout.centres[to]!.x)[0]);
    return { key: edgeKey(edge), edge, ofColumn, ...shape };
  }

  const curves = [
    ...scene.edges.map((edge) => curveOf(edge, false)),
    ...scene.columnEdges.map((edge) => curveOf(edge, true)),
  ];
  return { scene, places, curves };
}

function sidesOf({ blocks }: Outline, { centres }: Layout): Sides {
  const halves = new Map<number, number>();
  centres.forEach(({ x }, index) => halves.set(x, Math.max(halves.get(x) ?? 0, blocks[index]!.width / 2)));
  return (x) => [x - (halves.get(x) ?? 0), x + (halves.get(x) ?? 0)];
}

function placesOf({ blocks }: Outline, { centres }: Layout, sides: Sides): Map<string, Rect> {
  const places = new Map<string, Rect>();
  blocks.forEach(({ card: { node, columns, width, height }, pills, firstSlot, ...block }, index) => {
    const [x, y] = [sides(centres[index]!.x)[1] - width, centres[index]!.y - block.height / 2];
    places.set(node.id, { x, y, width, height });
    columns.forEach((column, row) => places.set(column.id, { x, y: y + HEAD + row * ROW, width, height: ROW }));
    pills.forEach(({ node, width, height }, row) =>
      places.set(node.id, { x: x - MARGIN, y: y + (HEAD - height) / 2 + (firstSlot + row) * PILL_STEP, width, height }),
    );
  });
  return places;
}

const middle = (place: Rect) => place.y + Math.min(place.height, HEAD) / 2;

/** `card` is the one that `to` belongs to, and `entrance` the left side of its layer. */
function shapeOf(from: Rect, to: Rect, card: Rect, route: Point[], entrance: number): Pick<Curve, "path" | "end"> {
  const [right, y] = [from.x + from.width, middle(from)];
  if (from.x === to.x) {
    const end = { x: right + ARROW, y: middle(to) };
    return { end, path: `M${right},${y}C${right + 36},${y} ${right + 36},${end.y} ${end.x},${end.y}` };
  }
  if (from.x > to.x) {
    const beneath =
      to.x < card.x ? [card.x + card.width, card.x].map((x) => ({ x, y: card.y + card.height + RETURN_OFFSET })) : [];
    const end = { x: to.x + to.width + ARROW, y: middle(to) + RETURN_OFFSET };
    return {
      end,
      path: smooth([{ x: from.x, y: y + RETURN_OFFSET }, ...route.toSorted((a, b) => b.x - a.x), ...beneath, end]),
    };
  }
  const end = { x: to.x - ARROW, y: middle(to) };
  const approach = right < entrance ? [{ x: entrance - 2 * ARROW, y: end.y }] : [];
  return { end, path: smooth([{ x: right, y }, ...route, ...approach, end]) };
}

function smooth(points: Point[]): string {
  const steps = points.map(({ x, y }, index) => {
    const before = points[index - 1];
    if (!before) return `M${x},${y}`;
    const between = (before.x + x) / 2;
    return `C${between},${before.y} ${between},${y} ${x},${y}`;
  });
  return steps.join("");
}
