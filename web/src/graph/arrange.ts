import { workerStarter } from "../lib/workers";
import type { Outline } from "./outline";
import type { Layout, Task } from "./worker";

const startWorker = workerStarter("layout");

let last: { key: string; layout: Promise<Layout>; worker: Worker } | undefined;

/** The same outline gets the same layout at once. A new one abandons any that is under way. */
export function arrange({ blocks, links }: Outline): Promise<Layout> {
  const task = { sizes: blocks.map(({ width, height }) => ({ width, height })), links };
  const key = JSON.stringify(task);
  if (last?.key !== key) {
    last?.worker.terminate();
    const worker = startWorker();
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
