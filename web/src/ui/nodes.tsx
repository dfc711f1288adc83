import {
  Bot,
  Boxes,
  BrainCircuit,
  ChartColumn,
  CloudDownload,
  Cog,
  Columns3,
  Eye,
  FlaskConical,
  KeyRound,
  MessageCircleQuestionMark,
  SquareFunction,
  Table2,
  type LucideIcon,
} from "lucide-react";
import type { GraphNode, NodeType } from "../api/graph";
import { words } from "../lib/format";
import { nameOf, shortName, typeOf } from "../lib/names";
import { nodeHref } from "../lib/route";
import { Name } from "./Name";

/** In the order in which data reaches them. */
export const TYPES: Record<NodeType, { Icon: LucideIcon; plural: string }> = {
  source: { Icon: CloudDownload, plural: "sources" },
  dataset: { Icon: Table2, plural: "datasets" },
  column: { Icon: Columns3, plural: "columns" },
  derivation: { Icon: Cog, plural: "derivations" },
  routine: { Icon: SquareFunction, plural: "routines" },
  entity: { Icon: KeyRound, plural: "entities" },
  dashboard: { Icon: ChartColumn, plural: "dashboards" },
  model: { Icon: BrainCircuit, plural: "models" },
  feature_view: { Icon: Boxes, plural: "feature views" },
  test: { Icon: FlaskConical, plural: "tests" },
  question: { Icon: MessageCircleQuestionMark, plural: "questions" },
  agent: { Icon: Bot, plural: "agents" },
};

export const TYPE_NAMES = Object.keys(TYPES) as NodeType[];

/** `table`, `view`, `dashboard`, ... */
export const kindOf = (node: GraphNode) => words(node.kind ?? node.type);

export function NodeIcon({ id, kind }: { id: string; kind?: string }) {
  const Icon = kind === "view" ? Eye : (TYPES[typeOf(id) as NodeType]?.Icon ?? Table2);
  return <Icon />;
}

export function NodeTile({ node }: { node: Pick<GraphNode, "id" | "kind"> }) {
  return (
    <span className="tile">
      <NodeIcon id={node.id} kind={node.kind} />
    </span>
  );
}

interface LinkProps {
  id: string;
  kind?: string;
  name?: string;
  to?: string;
}

export function NodeLink({ id, kind, name = shortName(id), to = nodeHref(id) }: LinkProps) {
  return (
    <a className="node-link" href={to} title={nameOf(id)}>
      <NodeIcon id={id} kind={kind} />
      <Name text={name} />
    </a>
  );
}
