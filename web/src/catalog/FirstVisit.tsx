import "./catalog.css";
import { api, useApi } from "../api/client";
import type { GraphNode, Results } from "../api/graph";
import { count } from "../lib/format";
import { distinctNames, splitDotted } from "../lib/names";
import { href } from "../lib/route";
import { NodeLink } from "../ui/nodes";
import { Command } from "../ui/Command";
import { Section } from "../ui/parts";
import { Loading } from "../ui/States";

const MOST_TABLES = 24;
const POLL_MILLISECONDS = 3000;

/** What Activity shows until there is a statement. */
export function FirstVisit() {
  const { data, error } = useApi<Results<GraphNode>>(api("catalog", { type: "dataset", limit: MOST_TABLES }), {
    refreshInterval: (last) => (last?.results.length ? 0 : POLL_MILLISECONDS),
  });
  const tables = data?.results.filter((table) => !table.dropped && !table.is_partition) ?? [];
  const example = tables.find((table) => table.kind === "table") ?? tables[0];
  return (
    <div className="first-visit">
      <Section title="No statements yet">
        <ol>
          <li>
            Point a client at the gateway, with the database’s own login. Unless the gateway was told otherwise, its
            port is 6543 for PostgreSQL and 8543 for Trino.
          </li>
          <li>
            Send a statement. A comment says which question it answers, and which agent asks.
            <Command text={statementFor(example)} what="the statement" />
          </li>
          <li>It shows here at once, with the columns that it read.</li>
        </ol>
      </Section>
      <Section title="The schema that the gateway has read">
        {!data ? (error?.message ?? <Loading>Loading…</Loading>) : <Schema tables={tables} isCut={data.truncated} />}
      </Section>
    </div>
  );
}

function Schema({ tables, isCut }: { tables: GraphNode[]; isCut: boolean }) {
  if (tables.length === 0) {
    return (
      <p className="muted">
        There is none to show yet. A tenant’s token is shown a table once one of its statements has used it. If this
        token should see everything, <code>lineage-gateway doctor</code> tells whether the database can be read.
      </p>
    );
  }
  const name = distinctNames(tables.map(({ id }) => id));
  return (
    <>
      <ul className="list schema">
        {tables
          .toSorted((a, b) => a.name.localeCompare(b.name))
          .map(({ id, kind }) => (
            <li key={id}>
              <NodeLink id={id} kind={kind} name={name(id)} />
            </li>
          ))}
      </ul>
      <p className="muted">
        {isCut ? "There are more." : `${count(tables.length, "table or view", "tables and views")}.`} See them all in
        the <a href={href("catalog", { type: "dataset" })}>catalog</a>, or in the <a href={href("graph")}>graph</a>.
      </p>
    </>
  );
}

/** Both engines take a name of three parts, PostgreSQL as long as the first is the connection's database. */
function statementFor(table?: GraphNode): string {
  const parts = table ? splitDotted(table.name).slice(1) : [];
  const name = parts.map((part) => `"${part.replaceAll('"', '""')}"`).join(".") || "my_table";
  return `/*user_question='What%20is%20in%20it%3F',agent_pipeline='me'*/\nSELECT * FROM ${name} LIMIT 5;`;
}
