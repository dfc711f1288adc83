import type { NodeType } from "../api/graph";
import { changed, go, update, type Values } from "../lib/route";
import { isCondition, type Condition } from "./conditions";

const HIDDEN_AT_FIRST = "agent";
export const MOST_SCALE = 16;
export const LEAST_REACH = 1000;
export const MOST_REACH = 100_000;

/** What the address says about the graph. */
export interface GraphState {
  node: string | null; // selected
  was: string | null; // the id by which a link asked for it, before a rename
  focus: string | null; // only this node's neighbourhood is drawn
  around: string | null; // likewise, but only for as long as the whole graph is too large
  more: string[]; // and the neighbours of these
  scale: number; // multiplies the number of nodes that are drawn
  reach: number; // the most nodes that the panel's impact counts
  open: string[]; // datasets that show their first columns
  all: string[]; // and those that show every column
  hide: NodeType[];
  tag: string | null;
  authority: string | null;
  only: Condition | null;
  past: boolean;
}

export function stateOf(params: URLSearchParams): GraphState {
  const only = params.get("only");
  return {
    node: params.get("node"),
    was: params.get("was"),
    focus: params.get("focus"),
    around: params.get("around"),
    more: params.getAll("more"),
    scale: within(params.get("scale"), 1, MOST_SCALE),
    reach: within(params.get("reach"), LEAST_REACH, MOST_REACH),
    open: params.getAll("open"),
    all: params.getAll("all"),
    hide: (params.get("hide") ?? HIDDEN_AT_FIRST).split(",") as NodeType[],
    tag: params.get("tag"),
    authority: params.get("authority"),
    only: isCondition(only) ? only : null,
    past: params.get("past") === "true",
  };
}

const within = (text: string | null, least: number, most: number) =>
  Math.min(Math.max(Math.trunc(Number(text)) || least, least), most);

export const toggled = <T>(items: T[], item: T) =>
  items.includes(item) ? items.filter((other) => other !== item) : [...items, item];

const choosing = (node: string | null): Values => ({ node, was: null, reach: null });

/** Each choice is a step of the browser's history, so Back returns to the node before. */
export const select = (node: string | null) => go(choosing(node));
export const selectHref = (node: string) => changed(choosing(node));

export function toggleType(state: GraphState, type: NodeType) {
  update({
    hide:
      toggled(state.hide, type)
        .filter((name: string) => name !== "none")
        .join(",") || "none",
  });
}

export const NO_NEIGHBOURHOOD: Values = { focus: null, around: null, more: null, scale: null };
export const NO_FILTERS: Values = { tag: null, authority: null, only: null };
export const isFiltered = ({ tag, authority, only }: GraphState) => !!(tag || authority || only);

/** These filters choose among the whole graph, so they leave a neighbourhood. */
export function filterWhole(values: Values) {
  go({ ...values, ...NO_NEIGHBOURHOOD, ...choosing(null) });
}
