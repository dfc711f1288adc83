// Where the graph is looked at from: it fits a new graph, and holds still while the same one changes.

import { getViewportForBounds, useReactFlow, type Rect, type Viewport } from "@xyflow/react";
import { useLayoutEffect, useRef, type RefObject } from "react";
import { cardOf } from "../lib/names";
import type { Drawing } from "./drawing";

export const LEAST_ZOOM = 0.02;
export const FAR_ZOOM = 0.25;
const READABLE_ZOOM = 0.55;
const EASY_ZOOM = 0.8;
const MARGIN = 24;

export function useCamera(drawing: Drawing, frame: RefObject<HTMLElement | null>, ready: boolean) {
  const { getViewport, setViewport } = useReactFlow();
  const shown = useRef<Drawing>(undefined);
  const touched = useRef<string>(undefined);
  const size = () => frame.current!.getBoundingClientRect();
  const move = (viewport: Viewport) => void setViewport(viewport);

  useLayoutEffect(() => {
    if (!ready) return;
    const before = shown.current;
    shown.current = drawing;
    if (!before || subjectOf(before) !== subjectOf(drawing)) return move(opening(drawing, size()));
    const { node } = drawing.scene.loaded.state;
    const viewport = held(getViewport(), before, drawing, touched.current);
    touched.current = undefined;
    const chosen = node && node !== before.scene.loaded.state.node && drawing.places.get(node);
    move(chosen ? (showingChain(drawing, viewport, size()) ?? showing(chosen, viewport, size())) : viewport);
  }, [drawing, ready]);

  return {
    fit: () => move(fitting([...drawing.places.values()], size())),
    pan(x: number, y: number) {
      const viewport = getViewport();
      move({ ...viewport, x: viewport.x + x, y: viewport.y + y });
    },
    /** The node stays where it is on the screen through the next layout. */
    hold(node?: string) {
      touched.current = node && cardOf(node);
    },
    reveal(node: string) {
      const place = drawing.places.get(node);
      if (place) move(showing(place, getViewport(), size()));
    },
  };
}

function subjectOf({ scene: { loaded } }: Drawing): string {
  const { tag, authority, only, hide, past } = loaded.state;
  return JSON.stringify([loaded.centre, tag, authority, only, hide, past]);
}

/** All of it if it can then be read. Otherwise the part around the node that was asked for, or its top left. */
function opening(drawing: Drawing, size: DOMRect): Viewport {
  const { places, scene } = drawing;
  const whole = fitting([...places.values()], size);
  if (whole.zoom >= READABLE_ZOOM) return whole;
  const wanted = places.get(scene.loaded.state.node ?? scene.loaded.centre ?? "") ?? {
    x: 0,
    y: 0,
    width: 0,
    height: 0,
  };
  const chain = chainOf(drawing);
  const bounds = boundsOf(chain);
  const { zoom } = fitting(chain, size);
  const near = centred(wanted, zoom >= READABLE_ZOOM ? zoom : EASY_ZOOM, size);
  const x = covering(near.x, bounds.x * near.zoom, bounds.width * near.zoom, size.width);
  return { ...near, x, y: covering(near.y, bounds.y * near.zoom, bounds.height * near.zoom, size.height) };
}

/** The offset nearest to the one given that wastes none of the frame on empty canvas. */
function covering(offset: number, start: number, length: number, room: number): number {
  if (length + 2 * MARGIN <= room) return (room - length) / 2 - start;
  return Math.min(Math.max(offset, room - MARGIN - start - length), MARGIN - start);
}

function held(viewport: Viewport, before: Drawing, after: Drawing, touched?: string): Viewport {
  const id = touched ?? cardOf(after.scene.loaded.state.node ?? "");
  const [was, is] = [before.places.get(id), after.places.get(id)];
  if (!was || !is) return viewport;
  const { x, y, zoom } = viewport;
  return { x: x + (was.x - is.x) * zoom, y: y + (was.y - is.y) * zoom, zoom };
}

const chainOf = ({ places, scene }: Drawing) =>
  [...places].filter(([id]) => scene.lit?.has(id) ?? true).map(([, place]) => place);

/** The least move that brings all of the chosen node's chain into view, unless it could then not be read. */
function showingChain(drawing: Drawing, viewport: Viewport, size: DOMRect): Viewport | undefined {
  const chain = chainOf(drawing);
  const whole = fitting(chain, size);
  if (whole.zoom < READABLE_ZOOM) return undefined;
  const { x, y, zoom } = viewport;
  const bounds = boundsOf(chain);
  const fits = bounds.width * zoom + MARGIN <= size.width && bounds.height * zoom + MARGIN <= size.height;
  if (zoom < READABLE_ZOOM || !fits) return whole;
  const inside = (offset: number, start: number, length: number, room: number) =>
    Math.min(Math.max(offset, MARGIN / 2 - start * zoom), room - MARGIN / 2 - (start + length) * zoom);
  return { x: inside(x, bounds.x, bounds.width, size.width), y: inside(y, bounds.y, bounds.height, size.height), zoom };
}

function showing(place: Rect, { x, y, zoom }: Viewport, size: DOMRect): Viewport {
  const [left, top] = [x + place.x * zoom, y + place.y * zoom];
  const inside = left >= 0 && left + place.width * zoom <= size.width && top >= 0 && top + MARGIN <= size.height;
  return inside && zoom >= FAR_ZOOM ? { x, y, zoom } : centred(place, zoom < READABLE_ZOOM ? EASY_ZOOM : zoom, size);
}

function centred(place: Rect, zoom: number, size: DOMRect): Viewport {
  return {
    x: size.width / 2 - (place.x + place.width / 2) * zoom,
    y: size.height / 2 - (place.y + MARGIN) * zoom,
    zoom,
  };
}

function fitting(places: Rect[], size: DOMRect): Viewport {
  return getViewportForBounds(boundsOf(places), size.width, size.height, LEAST_ZOOM, 1, `${MARGIN}px`);
}

function boundsOf(places: Rect[]): Rect {
  const [x, y] = [Math.min(...places.map((place) => place.x)), Math.min(...places.map((place) => place.y))];
  const right = Math.max(...places.map((place) => place.x + place.width));
  return { x, y, width: right - x, height: Math.max(...places.map((place) => place.y + place.height)) - y };
}
