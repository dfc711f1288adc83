import { X } from "lucide-react";
import { useEffect, useRef } from "react";
import type { GraphNode, Surroundings } from "../../api/graph";
import type { Summary } from "../../api/records";
import { count } from "../../lib/format";
import { href, queryHref } from "../../lib/route";
import { StatusMark } from "../../ui/badges";
import { Name } from "../../ui/Name";
import { Ago, Few, Section } from "../../ui/parts";
import { Sql, sqlLine } from "../../ui/Sql";
import { Failure, Loading } from "../../ui/States";
import { columnsUrl, nodeUrl, useReply } from "../requests";
import { select, selectHref } from "../state";
import { About, activityOf } from "./About";
import { Impact } from "./Impact";
import { Nodes, Unknowns, Waiting, type PartProps } from "./lists";
import { WhyOutdated } from "./WhyOutdated";

const ENDS = ["agent", "dashboard", "model", "feature_view", "test"]; // Nothing comes after these.

export const focusPanel = () => document.querySelector<HTMLElement>(".panel")?.focus();

export function Panel({ id, ...rest }: { id: string } & Omit<PartProps, "node">) {
  const panel = useRef<HTMLElement>(null);
  const shown = useRef(id);
  const { data, error } = useReply<Surroundings>(rest.replies, nodeUrl(id, rest.state));
  const node = data?.nodes[0];

  // A link that is followed here goes away with the old contents, and would take the keyboard's place with it.
  useEffect(() => {
    if (shown.current === id) return;
    shown.current = id;
    panel.current!.scrollTo(0, 0);
    if (document.activeElement === document.body) focusPanel();
  }, [id]);

  function close() {
    select(null);
    document.querySelector<HTMLElement>(".canvas")?.focus();
  }

  return (
    <aside
      className="panel"
      aria-label="Selected node"
      ref={panel}
      tabIndex={-1}
      onKeyDown={({ key }) => key === "Escape" && close()}
    >
      <button className="icon-button close" aria-label="Close the panel" onClick={close}>
        <X />
      </button>
      {data && node ? (
        <Contents key={id} reply={data} node={node} {...rest} />
      ) : error ? (
        <Failure error={error}>Search for it by name.</Failure>
      ) : (
        <Loading>Loading…</Loading>
      )}
    </aside>
  );
}

function Contents({ reply, ...props }: { reply: Surroundings } & PartProps) {
  const { node } = props;
  return (
    <>
      <About node={node} />
      {node.freshness?.outdated && !node.dropped && <WhyOutdated {...props} />}
      <Unknowns title="Why this verdict" items={node.verdict_reasons} isCut={node.verdict_reasons_truncated} />
      <FedBy node={node} reply={reply} />
      {!ENDS.includes(node.type) && <Impact {...props} />}
      {node.type === "dataset" && <Columns {...props} />}
      <Children node={node} reply={reply} />
      <Runs node={node} runs={reply.runs ?? []} />
    </>
  );
}

const isChildOf = (parent: GraphNode) => (node: GraphNode) => node.partition_of === parent.name;

/** A derivation is only the way from one dataset to another, and a column's own dataset does not feed it. */
function FedBy({ node, reply }: { node: GraphNode; reply: Surroundings }) {
  const types =
    node.type === "column" ? ["column", "routine", "source"] : ["dataset", "routine", "source", "entity", "question"];
  const feeding = reply.nodes.filter(
    (other) => other !== node && types.includes(other.type) && !isChildOf(node)(other),
  );
  const leaving = Map.groupBy(reply.edges, (edge) => edge.from);

  function note({ id }: GraphNode) {
    const edges = leaving.get(id) ?? [];
    const step = edges.find((edge) => edge.to === node.id)?.transformation;
    const isPast = edges.length > 0 && edges.every((edge) => edge.historical);
    return [isPast && "formerly", step, edges.length > 0 && edges.every((edge) => edge.inferred) && "inferred"];
  }

  return (
    <Section title="Fed by" className="part">
      {feeding.length === 0 && <p className="muted">Nothing that the gateway has seen.</p>}
      <Nodes nodes={feeding} beside={node} note={note} />
      {reply.truncated && <p className="muted">There are more than can be listed.</p>}
    </Section>
  );
}

function Children({ node, reply }: { node: GraphNode; reply: Surroundings }) {
  if (!node.partitions) return null;
  const children = reply.nodes.filter(isChildOf(node));
  const unlisted = node.partitions - children.filter((child) => !child.dropped).length;
  return (
    <Section title={children.some((child) => !child.is_partition) ? "Inherited by" : "Partitions"} className="part">
      <Nodes nodes={children} beside={node} />
      {unlisted > 0 && <p className="muted">Not listed: {count(unlisted, "partition")} that nothing uses by name.</p>}
    </Section>
  );
}

function Columns({ node, state, replies }: PartProps) {
  const { data, error } = useReply<Surroundings>(replies, columnsUrl(node.id, state));
  if (!data) return <Waiting title="Columns" error={error} />;
  const columns = data.nodes.filter(({ type, dataset }) => type === "column" && dataset === node.name);
  if (columns.length === 0) return null;
  return (
    <Section title="Columns" className="part">
      <Few>
        {columns.map((column) => (
          <span key={column.id} className="spread">
            <a
              className={column.dropped ? "clip dropped" : "clip"}
              href={selectHref(column.id)}
              title={column.description ?? column.column}
            >
              <Name text={column.column!} />
            </a>
            <span className="figure clip">{column.dropped ? "dropped" : column.data_type}</span>
          </span>
        ))}
      </Few>
    </Section>
  );
}

function Runs({ node, runs }: { node: GraphNode; runs: Summary[] }) {
  const activity = activityOf(node);
  const all = activity && runs.length > 0 && <a href={href("activity", activity)}>See all</a>;
  return (
    <Section title="Recent runs" className="part" aside={all}>
      {runs.length === 0 && <p className="muted">None is on record.</p>}
      <Few>
        {runs.map((run) => (
          <a key={run.query_id} className="entry" href={queryHref(run.query_id)}>
            <span className="clip">{run.user_question ?? <Sql text={sqlLine(run.query.sql)} />}</span>
            <span className="wrap muted small">
              <StatusMark statement={run} />
              {run.rows !== null && <span>{count(run.rows, "row")}</span>}
              <Ago time={run.timestamp} />
            </span>
          </a>
        ))}
      </Few>
    </Section>
  );
}
