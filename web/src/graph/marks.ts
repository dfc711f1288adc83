// The words at the foot of a card: what is amiss with its node, and then its tags.

import { Tag, type LucideIcon } from "lucide-react";
import type { GraphNode } from "../api/graph";
import { unique } from "../lib/format";
import { CONDITIONS, conditionsOf, wordFor, type Condition } from "./conditions";

export interface Mark {
  text: string;
  meaning: string;
  look: "bad" | "warn" | "own" | "inherited";
  Icon: LucideIcon;
}

export const marksOf = (node: GraphNode): Mark[] => [
  ...conditionsOf(node).map((name) => conditionMark(name, node)),
  ...tagMarksOf(node),
];

function conditionMark(name: Condition, node: GraphNode): Mark {
  const { Icon, reason } = CONDITIONS[name];
  const gaps = name === "incomplete" ? node.verdict_reasons.map(({ detail }) => detail).join("\n") : "";
  return { text: wordFor(name, node), meaning: gaps || reason, look: name === "dropped" ? "bad" : "warn", Icon };
}

/** A tag that is both the node's own and inherited shows once, as its own. */
export function tagMarksOf({ tags, column_tags = [], inherited_tags = [] }: GraphNode): Mark[] {
  return unique([...tags, ...column_tags, ...inherited_tags.map(({ tag }) => tag)]).map((text) => {
    if (tags.includes(text)) return { text, meaning: `Tagged ${text}`, look: "own", Icon: Tag };
    if (column_tags.includes(text)) return { text, meaning: `A column is tagged ${text}`, look: "own", Icon: Tag };
    return { text, meaning: `Inherits the tag ${text}`, look: "inherited", Icon: Tag };
  });
}
