import type { GraphNode, Surroundings } from "../../api/graph";
import { ago } from "../../lib/format";
import { Section } from "../../ui/parts";
import { CONDITIONS } from "../conditions";
import { provenanceUrl, useReply } from "../requests";
import { Nodes, Waiting, type PartProps } from "./lists";

const TITLE = "Why it is outdated";
const writtenAt = (node: GraphNode) => node.freshness?.last_write ?? "";

export function WhyOutdated({ node, state, replies }: PartProps) {
  const { data, error } = useReply<Surroundings>(replies, provenanceUrl(node.id, { ...state, past: false }));
  if (!data) return <Waiting title={TITLE} error={error} />;
  const upstream = data.nodes.slice(1);
  const newer = upstream.filter((other) => other.kind !== "view" && writtenAt(other) > writtenAt(node));
  // A view, or a table that was filled from old data, is outdated only because one before it is.
  const causes = newer.length > 0 ? newer : upstream.filter(CONDITIONS.outdated.holds);
  const note = (other: GraphNode) => [newer.length > 0 ? `written ${ago(writtenAt(other), Date.now())}` : "outdated"];
  return (
    <Section title={TITLE} className="part">
      <p>{newer.length > 0 ? CONDITIONS.outdated.reason : "It is made from data that is itself outdated."}</p>
      <Nodes nodes={causes} beside={node} note={note} />
    </Section>
  );
}
