// Turns a scene and its layout into rectangles and curves.

import type { Rect } from "@xyflow/react";
import type { GraphEdge } from "../api/graph";
import { cardOf, typeOf } from "../lib/names";
import { edgeKey } from "./load";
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
  places: Map<string, Rect>; // of cards and of their columns
  curves: Curve[];
}

export function draw(scene: Scene, layout: Layout): Drawing {
  const places = placesOf(scene, layout);
  const routes = routesOf(scene, layout);
  const toward = Map.groupBy(scene.edges, (edge) => edge.from);

  /** A column's edge follows its dataset's, which dagre has led round the other cards. */
  function columnRoute({ from, to }: GraphEdge): Point[] {
    const [start, end] = [cardOf(from), cardOf(to)];
    const makes = (edge: GraphEdge) =>
      typeOf(edge.to) === "derivation" && routes.has(edgeKey({ from: edge.to, to: end }));
    const carrier = toward.get(start)?.find((edge) => edge.to === end) ?? toward.get(start)?.find(makes);
    return (carrier && routes.get(edgeKey(carrier))) ?? [];
  }

  const curves = [
    ...scene.edges.map((edge) => curveOf(edge, false, places, routes.get(edgeKey(edge))!)),
    ...scene.columnEdges.map((edge) => curveOf(edge, true, places, columnRoute(edge))),
  ];
  return { scene, places, curves };
}

function placesOf({ cards }: Scene, { centres }: Layout): Map<string, Rect> {
  const places = new Map<string, Rect>();
  cards.forEach(({ node, columns, width, height }, index) => {
    const [x, y] = [centres[index]!.x - width / 2, centres[index]!.y - height / 2];
    places.set(node.id, { x, y, width, height });
    columns.forEach((column, row) => places.set(column.id, { x, y: y + HEAD + row * ROW, width, height: ROW }));
  });
  return places;
}

/** An edge crosses each layer on the level, so that it cuts no card's corner. */
function routesOf({ cards, edges }: Scene, { centres, routes }: Layout): Map<string, Point[]> {
  const widths = new Map<number, number>();
  centres.forEach(({ x }, index) => widths.set(x, Math.max(widths.get(x) ?? 0, cards[index]!.width)));
  const across = ({ x, y }: Point) => [-0.5, 0.5].map((side) => ({ x: x + side * (widths.get(x) ?? 0), y }));
  return new Map(edges.map((edge, index) => [edgeKey(edge), routes[index]!.flatMap(across)]));
}

function curveOf(edge: GraphEdge, ofColumn: boolean, places: Map<string, Rect>, route: Point[]): Curve {
  const [from, to] = [places.get(edge.from)!, places.get(edge.to)!];
  const level = (place: Rect) => place.y + Math.min(place.height, HEAD) / 2;
  if (from.x === to.x) {
    const [x, end] = [from.x + from.width, { x: to.x + to.width + ARROW, y: level(to) }];
    return {
      key: edgeKey(edge),
      edge,
      ofColumn,
      end,
      path: `M${x},${level(from)}C${x + 30},${level(from)} ${x + 30},${end.y} ${end.x},${end.y}`,
    };
  }
  const forward = from.x < to.x;
  const start = forward ? { x: from.x + from.width, y: level(from) } : { x: from.x, y: level(from) + RETURN_OFFSET };
  const end = forward
    ? { x: to.x - ARROW, y: level(to) }
    : { x: to.x + to.width + ARROW, y: level(to) + RETURN_OFFSET };
  const between = route
    .filter(({ x }) => (x - start.x) * (x - end.x) < 0)
    .sort((a, b) => (forward ? a.x - b.x : b.x - a.x));
  return { key: edgeKey(edge), edge, ofColumn, end, path: smooth([start, ...between, end]) };
}

function smooth(points: Point[]): string {
  const steps = points.map(({ x, y }, index) => {
    const before = points[index - 1];
    if (!before) return `M${x},${y}`;
    const middle = (before.x + x) / 2;
    return `C${middle},${before.y} ${middle},${y} ${x},${y}`;
  });
  return steps.join("");
}
