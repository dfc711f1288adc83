// The canvas is one stop of the Tab key. There the arrows pan, and after Enter they go from node to node.

import { useReactFlow } from "@xyflow/react";
import { useRef, type KeyboardEvent, type RefObject, type SyntheticEvent } from "react";
import type { useCamera } from "./camera";
import type { Drawing } from "./drawing";
import { select } from "./state";
import { readingOrder, stepFrom } from "./stepping";

const STEP = 80;
const MOST_FRAMES = 120;
const PANS: Record<string, [number, number]> = {
  ArrowLeft: [STEP, 0],
  ArrowRight: [-STEP, 0],
  ArrowUp: [0, STEP],
  ArrowDown: [0, -STEP],
};

export const nodeAt = (event: SyntheticEvent) =>
  (event.target as Element).closest<HTMLElement>("[data-node]")?.dataset.node;

export function useKeyboard(
  drawing: Drawing,
  frame: RefObject<HTMLElement | null>,
  camera: ReturnType<typeof useCamera>,
) {
  const { zoomIn, zoomOut } = useReactFlow();
  const waiting = useRef(0);

  /** A card that was out of sight has no element until the camera has come to it. */
  function focus(node: string, frames = MOST_FRAMES) {
    const button = frame.current?.querySelector<HTMLElement>(`[data-node="${CSS.escape(node)}"][aria-pressed]`);
    button?.focus({ preventScroll: true });
    cancelAnimationFrame(waiting.current);
    if (document.activeElement === button || frames === 0) return;
    waiting.current = requestAnimationFrame(() => focus(node, frames - 1));
  }

  function goTo(node: string | undefined) {
    if (!node) return;
    camera.reveal(node);
    focus(node);
  }

  function leave() {
    frame.current!.focus();
    select(null);
  }

  function actionFor(key: string, from: string | undefined): (() => unknown) | undefined {
    const { state, centre } = drawing.scene.loaded;
    const pan = PANS[key];
    if (pan) return from ? () => goTo(stepFrom(from, key, drawing)) : () => camera.pan(...pan);
    if (key === "Enter" && !from) {
      return () => goTo([state.node, centre].find((id) => drawing.places.has(id ?? "")) ?? readingOrder(drawing)[0]);
    }
    return { "+": zoomIn, "=": zoomIn, "-": zoomOut, "0": camera.fit, Escape: leave }[key];
  }

  return function onKeyDown(event: KeyboardEvent) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target instanceof HTMLAnchorElement) return;
    const action = actionFor(event.key, nodeAt(event));
    if (action) event.preventDefault();
    action?.();
  };
}
