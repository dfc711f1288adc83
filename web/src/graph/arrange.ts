import type { Outline } from "./outline";
import type { Layout, Task } from "./worker";

declare const trustedTypes: { createPolicy(name: string, rules: Policy): Policy } | undefined;

interface Policy {
  createScriptURL(url: string): string;
}

// The page's policy allows no script address but the one that these rules give.
const rules: Policy = { createScriptURL: () => "static/layout.js" };
const policy = typeof trustedTypes === "undefined" ? rules : trustedTypes.createPolicy("layout", rules);

let last: { key: string; layout: Promise<Layout>; worker: Worker } | undefined;

/** The same outline gets the same layout at once. A new one abandons any that is under way. */
export function arrange({ blocks, links }: Outline): Promise<Layout> {
  const task = { sizes: blocks.map(({ width, height }) => ({ width, height })), links };
  const key = JSON.stringify(task);
  if (last?.key !== key) {
    last?.worker.terminate();
    const worker = new Worker(policy.createScriptURL(""));
    last = { key, worker, layout: replyOf(worker, task) };
  }
  return last.layout;
}

function replyOf(worker: Worker, task: Task): Promise<Layout> {
  return new Promise((resolve, reject) => {
    worker.onmessage = (event) => resolve(event.data);
    worker.onerror = () => {
      last = undefined;
      reject(new Error("The graph could not be laid out."));
    };
    worker.postMessage(task);
  });
}
