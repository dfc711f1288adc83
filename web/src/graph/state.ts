import type { NodeType } from "../api/graph";
import { update } from "../lib/route";

const HIDDEN_AT_FIRST = "agent";

/** What the address says about the graph. */
export interface GraphState {
  node: string | null; // selected
  focus: string | null; // only this node's neighbourhood is drawn
  more: string[]; // and the neighbours of these
  open: string[]; // datasets that show their first columns
  all: string[]; // and those that show every column
  hide: NodeType[];
  tag: string | null;
  authority: string | null;
}

export function stateOf(params: URLSearchParams): GraphState {
  return {
    node: params.get("node"),
    focus: params.get("focus"),
    more: params.getAll("more"),
    open: params.getAll("open"),
    all: params.getAll("all"),
    hide: (params.get("hide") ?? HIDDEN_AT_FIRST).split(",") as NodeType[],
    tag: params.get("tag"),
    authority: params.get("authority"),
  };
}

export const toggled = <T>(items: T[], item: T) =>
  items.includes(item) ? items.filter((other) => other !== item) : [...items, item];

export const select = (node: string | null) => update({ node });

export function toggleType(state: GraphState, type: NodeType) {
  update({
    hide:
      toggled(state.hide, type)
        .filter((name: string) => name !== "none")
        .join(",") || "none",
  });
}

/** These filters choose among the whole graph, so they leave a neighbourhood. */
export function filterWhole(values: { tag?: string | null; authority?: string | null }) {
  update({ ...values, focus: null, more: null, node: null });
}
