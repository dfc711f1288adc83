// Lays a graph out from left to right, off the page's thread.

import { graphlib, layout } from "@dagrejs/dagre";

export interface Outline {
  sizes: { width: number; height: number }[];
  links: [from: number, to: number][];
}

export interface Point {
  x: number;
  y: number;
}

export interface Layout {
  centres: Point[];
  routes: Point[][]; // for each link, where it passes the layers between its two ends
}

function arrange({ sizes, links }: Outline): Layout {
  const graph = new graphlib.Graph().setGraph({ rankdir: "LR", nodesep: 18, edgesep: 10, ranksep: 44 });
  sizes.forEach((size, index) => graph.setNode(`${index}`, { ...size }));
  for (const [from, to] of links) graph.setEdge(`${from}`, `${to}`, {});
  layout(graph);
  // Dagre also gives a point at each end and in each gap between layers.
  const inLayers = (points: Point[]) => points.slice(1, -1).filter((_, index) => index % 2 === 1);
  return {
    centres: sizes.map((_, index) => graph.node(`${index}`)).map(({ x, y }) => ({ x, y })),
    routes: links.map(([from, to]) => inLayers(graph.edge(`${from}`, `${to}`).points)),
  };
}

addEventListener("message", (event: MessageEvent<Outline>) => postMessage(arrange(event.data)));
