import type { Scene } from "./scene";
import type { Layout, Outline } from "./worker";

declare const trustedTypes: { createPolicy(name: string, rules: Policy): Policy } | undefined;

interface Policy {
  createScriptURL(url: string): string;
}

// The page's policy allows no script address but the one that these rules give.
const rules: Policy = { createScriptURL: () => "static/layout.js" };
const policy = typeof trustedTypes === "undefined" ? rules : trustedTypes.createPolicy("layout", rules);

let last: { key: string; layout: Promise<Layout>; worker: Worker } | undefined;

/** The same outline gets the same layout at once. A new one abandons any that is under way. */
export function arrange({ cards, edges }: Scene): Promise<Layout> {
  const places = new Map(cards.map((card, index) => [card.node.id, index]));
  const outline: Outline = {
    sizes: cards.map(({ width, height }) => ({ width, height })),
    links: edges.map((edge) => [places.get(edge.from)!, places.get(edge.to)!]),
  };
  const key = JSON.stringify(outline);
  if (last?.key !== key) {
    last?.worker.terminate();
    const worker = new Worker(policy.createScriptURL(""));
    last = { key, worker, layout: replyOf(worker, outline) };
  }
  return last.layout;
}

function replyOf(worker: Worker, outline: Outline): Promise<Layout> {
  return new Promise((resolve, reject) => {
    worker.onmessage = (event) => resolve(event.data);
    worker.onerror = () => {
      last = undefined;
      reject(new Error("The graph could not be laid out."));
    };
    worker.postMessage(outline);
  });
}
