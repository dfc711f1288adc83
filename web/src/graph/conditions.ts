// What can be amiss with a node. Each condition is a mark on its card, and a filter of the graph.

import { ClockAlert, Hourglass, Trash2, TriangleAlert, type LucideIcon } from "lucide-react";
import type { GraphNode } from "../api/graph";
import { sentence } from "../lib/format";

export type Condition = "dropped" | "outdated" | "stale" | "incomplete";

interface Meaning {
  Icon: LucideIcon;
  filter: string;
  reason: string;
  holds: (node: GraphNode) => boolean;
}

export const CONDITIONS: Record<Condition, Meaning> = {
  dropped: {
    Icon: Trash2,
    filter: "Dropped",
    reason: "It is no longer in the database.",
    holds: (node) => !!node.dropped,
  },
  outdated: {
    Icon: ClockAlert,
    filter: "Outdated",
    reason: "Something that feeds it was written after it was last filled.",
    holds: (node) => !node.dropped && !!node.freshness?.outdated,
  },
  stale: {
    Icon: Hourglass,
    filter: "Stale",
    reason: "Its last write is older than the gateway’s stale_after_hours allows.",
    holds: (node) => !node.dropped && node.freshness?.state === "stale",
  },
  incomplete: {
    Icon: TriangleAlert,
    filter: "Lineage in doubt",
    reason: "Some of its lineage is not known, or the engine disagrees with it.",
    holds: (node) => ["partial", "opaque", "mismatch"].includes(node.verdict ?? ""),
  },
};

export const CONDITION_NAMES = Object.keys(CONDITIONS) as Condition[];
export const isCondition = (name: string | null): name is Condition => Object.hasOwn(CONDITIONS, name ?? "");
export const conditionsOf = (node: GraphNode) => CONDITION_NAMES.filter((name) => CONDITIONS[name].holds(node));
export const wordFor = (name: Condition, node: GraphNode) => sentence(name === "incomplete" ? node.verdict! : name);
