import type { Dependant, GraphNode, Surroundings } from "../../api/graph";
import { count, number, words } from "../../lib/format";
import { queryHref, update } from "../../lib/route";
import { TYPE_NAMES, TYPES } from "../../ui/nodes";
import { Ago, Few, Section } from "../../ui/parts";
import { Sql, sqlLine } from "../../ui/Sql";
import { impactUrl, useReply } from "../requests";
import { MOST_REACH } from "../state";
import { Nodes, Unknowns, Waiting, type PartProps } from "./lists";

const listFormat = new Intl.ListFormat("en-GB");

/** Everything that it counts, it also lists. */
export function Impact({ node, state, replies }: PartProps) {
  const { data, error } = useReply<Surroundings>(replies, impactUrl(node.id, state, state.reach));
  if (!data) return <Waiting title="Impact" error={error} />;

  const rank = ({ type, dropped }: GraphNode) => (dropped ? TYPE_NAMES.length : TYPE_NAMES.indexOf(type));
  const reached = data.nodes.slice(1).filter(({ type }) => type !== "derivation");
  reached.sort((a, b) => rank(a) - rank(b));
  const columns = reached.filter(({ type }) => type === "column");
  const definitions = (data.definitions ?? []).map(({ kind, name, node }) => ({ code: kind, detail: name, node }));
  const note = ({ indirect }: GraphNode) => [indirect && "indirect"];
  return (
    <>
      <Section title="Impact" className="part">
        <Reach impact={data} reached={reached} />
        <Uncounted impact={data} reach={state.reach} />
        <Nodes nodes={reached.filter(({ type }) => type !== "column")} beside={node} note={note} />
        {columns.length > 0 && <h3>Columns</h3>}
        <Nodes nodes={columns} beside={node} note={note} />
        <Statements title="Queries" statements={data.queries ?? []} />
        <Statements title="Writes" statements={data.writes ?? []} />
      </Section>
      <Unknowns title="Definitions" items={definitions} isCut={data.definitions_truncated} />
      <Unknowns title="Blind spots" items={data.blind_spots ?? []} isCut={data.blind_spots_truncated}>
        The gateway could not see into these, so more may depend on this than is counted.
      </Unknowns>
    </>
  );
}

function Reach({ impact, reached }: { impact: Surroundings; reached: GraphNode[] }) {
  const byType = Map.groupBy(reached, (node) => (node.dropped ? "dropped" : node.type));
  const counts = TYPE_NAMES.flatMap((type) =>
    byType.has(type) ? count(byType.get(type)!.length, words(type), TYPES[type].plural) : [],
  );
  const [reads, writes] = [impact.queries?.length ?? 0, impact.writes?.length ?? 0];
  if (reads > 0) counts.push(count(reads, "distinct query", "distinct queries"));
  const atLeast = impact.truncated || impact.queries_truncated ? "at least " : "";
  const nothing = impact.definitions?.length ? "No table or reader" : "Nothing";
  return (
    <>
      {counts.length > 0 ? (
        <p>{`A change reaches ${atLeast}${listFormat.format(counts).replace(/(?<=\d) /g, "\u00a0")}.`}</p>
      ) : (
        <p className="muted">{nothing} that the gateway has seen depends on this.</p>
      )}
      {writes > 0 && (
        <p className="muted">
          It bears on {count(writes, "distinct write")}
          {impact.writes_truncated && " or more"}.
        </p>
      )}
      {byType.has("dropped") && <p className="muted">Not counted: {number(byType.get("dropped")!.length)} dropped.</p>}
    </>
  );
}

function Uncounted({ impact, reach }: { impact: Surroundings; reach: number }) {
  const isCut = impact.truncated || impact.queries_truncated || impact.writes_truncated;
  return (
    <>
      {impact.pending > 0 && (
        <p className="muted">Not counted: {count(impact.pending, "statement")} still to be recorded.</p>
      )}
      {impact.all_tenants === false && <p className="muted">Not counted: what only other tenants use.</p>}
      {isCut && reach < MOST_REACH && (
        <button className="text-button" onClick={() => update({ reach: 10 * reach })}>
          Count further
        </button>
      )}
    </>
  );
}

function Statements({ title, statements }: { title: string; statements: Dependant[] }) {
  if (statements.length === 0) return null;
  return (
    <>
      <h3>{title}</h3>
      <Few most={3}>
        {statements.map(({ query_id, sql, at, indirect, test }, index) => (
          <a key={index} className="entry" href={queryHref(query_id)}>
            <span className="clip">
              <Sql text={sqlLine(sql)} />
            </span>
            <span className="muted small">
              Last run <Ago time={at} />
              {indirect && " · indirect"}
              {test && " · a test"}
            </span>
          </a>
        ))}
      </Few>
    </>
  );
}
