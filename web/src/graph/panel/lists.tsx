// What the parts of the panel have in common.

import type { ApiError } from "../../api/client";
import type { GraphNode, Unknown } from "../../api/graph";
import { sentence, words } from "../../lib/format";
import { distinctNames } from "../../lib/names";
import { queryHref } from "../../lib/route";
import { NodeLink } from "../../ui/nodes";
import { Few, Section } from "../../ui/parts";
import { Loading } from "../../ui/States";
import type { Replies } from "../requests";
import { selectHref, type GraphState } from "../state";

export interface PartProps {
  node: GraphNode;
  state: GraphState;
  replies: Replies;
}

interface NodesProps {
  nodes: GraphNode[];
  /** The panel's own node, from which their names must differ too. */
  beside: GraphNode;
  note?: (node: GraphNode) => (string | false | null | undefined)[];
}

export function Nodes({ nodes, beside, note = () => [] }: NodesProps) {
  const name = distinctNames([beside, ...nodes].map(({ id }) => id));
  return (
    <Few most={6}>
      {nodes.map((node) => (
        <span key={node.id} className={node.dropped ? "spread gone" : "spread"}>
          <NodeLink id={node.id} kind={node.kind} name={name(node.id)} to={selectHref(node.id)} />
          <span className="figure clip">{[node.dropped && "dropped", ...note(node)].filter(Boolean).join(", ")}</span>
        </span>
      ))}
    </Few>
  );
}

interface UnknownsProps {
  title: string;
  items: Unknown[];
  isCut?: boolean;
  children?: string;
}

/** Each leads to the statement, table, view or routine that has the gap or the definition. */
export function Unknowns({ title, items, isCut, children }: UnknownsProps) {
  if (items.length === 0 && !isCut) return null;
  return (
    <Section title={title} className="part">
      <p className="muted">{children}</p>
      <Few>
        {items.map(({ code, detail, query_id, node }, index) => (
          <a key={index} className="entry" href={query_id ? queryHref(query_id) : node && selectHref(node)}>
            <span>{detail}</span>
            <span className="muted small">{sentence(words(code))}</span>
          </a>
        ))}
      </Few>
      {isCut && <p className="muted">There may be more than are listed.</p>}
    </Section>
  );
}

export function Waiting({ title, error }: { title: string; error?: ApiError }) {
  return (
    <Section title={title} className="part">
      {error?.message ?? <Loading>Loading…</Loading>}
    </Section>
  );
}
