// Lays a graph out from left to right, off the page's thread.

import { graphlib, layout } from "@dagrejs/dagre";

export interface Task {
  sizes: { width: number; height: number }[];
  links: [from: number, to: number, weight: number][];
}

export interface Point {
  x: number;
  y: number;
}

export interface Layout {
  centres: Point[];
  routes: Point[][]; // for each link, where it passes the layers between its two ends
}

const GAP = 22;
const MOST_ATTEMPTS = 20;
const LINKS_FOR_ALL_ATTEMPTS = 600;

/**
 * Dagre stops at the first order that it cannot improve, so a small graph is tried from several starts. Sizes do not
 * bear on the choice, so opening a dataset does not reshuffle the graph.
 */
function arrange(task: Task): Layout {
  const attempts = Math.min(LINKS_FOR_ALL_ATTEMPTS / task.links.length, MOST_ATTEMPTS);
  let best = attempt(task, 0);
  for (let seed = 1; seed < attempts && crossings(task, best) > 0; seed++) {
    const other = attempt(task, seed);
    if (crossings(task, other) < crossings(task, best)) best = other;
  }
  return withLoners(task, best);
}

/** Dagre would put all that has no edge in one tall column. A schema that nothing has used yet is only that. */
function withLoners({ sizes, links }: Task, { centres, routes }: Layout): Layout {
  const linked = linkedIn(links);
  const loners = [...sizes.keys()].filter((index) => !linked.has(index));
  const far = (edge: (index: number) => number) => Math.max(0, ...[...linked].map(edge));
  const top = far((index) => centres[index]!.y + sizes[index]!.height / 2 + 2 * GAP);
  const room = far((index) => centres[index]!.x + sizes[index]!.width / 2);
  const step = Math.max(0, ...loners.map((index) => sizes[index]!.width)) + GAP;
  const columns = Math.max(Math.ceil(Math.sqrt(loners.length / 2)), Math.floor(room / step));
  const bottoms: number[] = [];
  const placed = [...centres];
  loners.forEach((index, place) => {
    const [column, { height }] = [place % columns, sizes[index]!];
    const y = bottoms[column] ?? top;
    placed[index] = { x: column * step + (step - GAP) / 2, y: y + height / 2 };
    bottoms[column] = y + height + GAP;
  });
  return { centres: placed, routes };
}

const linkedIn = (links: Task["links"]) => new Set(links.flatMap(([from, to]) => [from, to]));

function attempt({ sizes, links }: Task, seed: number): Layout {
  // A taller graph has steeper edges, which need more room between layers.
  const ranksep = 2 * Math.round(Math.min(26 + links.length / 3, 110));
  const graph = new graphlib.Graph().setGraph({ rankdir: "LR", nodesep: GAP, edgesep: 12, ranksep });
  const linked = [...linkedIn(links)].sort((a, b) => a - b);
  for (const index of shuffled(linked, seed)) graph.setNode(`n${index}`, { ...sizes[index]! });
  for (const [from, to, weight] of shuffled(links, seed)) graph.setEdge(`n${from}`, `n${to}`, { weight });
  if (linked.length > 0) layout(graph);
  // Dagre also gives a point at each end and in each gap between layers.
  const inLayers = (points: Point[]) => points.slice(1, -1).filter((_, index) => index % 2 === 1);
  return {
    centres: sizes.map((_, index) => graph.node(`n${index}`) ?? { x: 0, y: 0 }).map(({ x, y }) => ({ x, y })),
    routes: links.map(([from, to]) => inLayers(graph.edge(`n${from}`, `n${to}`).points)),
  };
}

/** The same for the same seed. Seed 0 keeps the order. */
function shuffled<T>(items: T[], seed: number): T[] {
  const keyed = items.map((item, index) => ({ item, key: (Math.sin(seed * (index + 1)) * 10_000) % 1 }));
  return keyed.sort((a, b) => a.key - b.key).map(({ item }) => item);
}

function crossings({ links }: Task, { centres, routes }: Layout): number {
  const steps = links.flatMap(([from, to], index) => {
    const points = [centres[from]!, ...routes[index]!, centres[to]!].sort((a, b) => a.x - b.x);
    return points.slice(1).map((right, at) => ({ left: points[at]!, right }));
  });
  const crossing = steps.map(
    (a) => steps.filter((b) => a.left.x === b.left.x && a.left.y < b.left.y && a.right.y > b.right.y).length,
  );
  return crossing.reduce((sum, found) => sum + found, 0);
}

addEventListener("message", (event: MessageEvent<Task>) => postMessage(arrange(event.data)));
