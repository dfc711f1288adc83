import { useState, type SyntheticEvent } from "react";
import { api, useApi } from "../api/client";
import type { Queries, Summary } from "../api/records";
import { moment } from "../lib/format";
import { changed, go, update, type Values } from "../lib/route";
import { Caveats } from "../ui/Caveats";
import { Few, Section } from "../ui/parts";
import { Sql, sqlLine } from "../ui/Sql";
import { Failure, Loading } from "../ui/States";
import { SearchField } from "../ui/TextField";
import type { Side } from "./sides";

const MOST_CANDIDATES = 100;

/** Offers what the other side is likely to be compared with: the like of it that read the same table. */
export function Chooser({ name, other, q }: { name: "a" | "b"; other: Side | undefined; q: string }) {
  const table = other?.statements.findLast((each) => each.upstream_tables.length > 0)?.upstream_tables[0];
  const filter: Values = q ? { q } : { table };
  const { data, error } = useApi<Queries>(api("lineage/queries", { ...filter, status: "ok", limit: MOST_CANDIDATES }));
  const candidates = candidatesOf(data?.queries ?? [], other);
  return (
    <Section title={`Choose ${name.toUpperCase()}`} className={`card side ${name}`}>
      <SearchField label="Search questions" value={q} onChange={(q) => update({ q })} />
      <Caveats of={data} />
      {!data && (error ? <Failure error={error} /> : <Loading>Loading…</Loading>)}
      {data && <p className="muted small">{captionOf(candidates.length, q, table, data.next_cursor !== null)}</p>}
      <Few most={6}>
        {candidates.map(([id, statement]) => (
          <a key={id} className="entry" href={changed({ [name]: id, q: null })}>
            {statement.user_question && <strong className="clip">{statement.user_question}</strong>}
            <span className="clip">
              <Sql text={sqlLine(statement.query.sql)} />
            </span>
            <span className="muted small clip">
              {[moment(statement.timestamp), statement.user_id, statement.agent_pipeline.at(-1)]
                .filter(Boolean)
                .join(" · ")}
            </span>
          </a>
        ))}
      </Few>
      <ById name={name} />
    </Section>
  );
}

/** Beside an answer, each other answer once. Beside a statement, statements. */
function candidatesOf(statements: Summary[], other: Side | undefined): [string, Summary][] {
  const found = new Map<string, Summary>();
  for (const statement of statements) {
    const id = (other?.kind !== "statement" && statement.answer_id) || statement.query_id;
    if (id !== other?.id && !found.has(id)) found.set(id, statement);
  }
  return [...found];
}

function captionOf(found: number, q: string, table: string | undefined, hasMore: boolean): string {
  const which = q ? ` whose question holds “${q}”` : table ? ` that used ${table}` : "";
  const rest = hasMore ? " Search to find older ones." : "";
  return (found > 0 ? `The latest${which}.` : `There is no other${which}.`) + rest;
}

function ById({ name }: { name: string }) {
  const [id, setId] = useState("");

  function submit(event: SyntheticEvent) {
    event.preventDefault();
    go({ [name]: id.trim(), q: null });
  }

  return (
    <form className="by-id" onSubmit={submit}>
      <input
        aria-label="The id of a statement or an answer"
        placeholder="Or paste an id"
        required
        spellCheck={false}
        value={id}
        onChange={(event) => setId(event.target.value)}
      />
      <button className="button">Choose</button>
    </form>
  );
}
