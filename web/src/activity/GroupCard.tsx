import { ArrowRight, MessageCircleQuestionMark, MessagesSquare, Terminal } from "lucide-react";
import type { Summary } from "../api/records";
import { count, duration } from "../lib/format";
import { bareName, nameOf } from "../lib/names";
import { href, queryHref } from "../lib/route";
import { Pipeline, StatusMark, VerdictBadge, verdictOf } from "../ui/badges";
import { NodeIcon } from "../ui/nodes";
import { Ago, Few } from "../ui/parts";
import { Sql, sqlLine } from "../ui/Sql";
import type { Group, Thread } from "./groups";

export function GroupCard({ group: { first, threads }, showTenant }: { group: Group; showTenant: boolean }) {
  const total = threads.reduce((sum, thread) => sum + thread.statements.length, 0);
  return (
    <section className="card group">
      {(first.session_id || showTenant) && (
        <header>
          {first.session_id && (
            <a className="node-link" href={href("activity", { session_id: first.session_id })}>
              <MessagesSquare />
              <span className="clip">Session {first.session_id}</span>
            </a>
          )}
          {showTenant && <span className="clip">Tenant {first.tenant_id}</span>}
          <span>{count(total, "statement")}</span>
        </header>
      )}
      {threads.map((thread) => (
        <ThreadBlock key={thread.key} thread={thread} />
      ))}
    </section>
  );
}

function ThreadBlock({ thread: { statements } }: { thread: Thread }) {
  const [{ query_id, user_question, consumer, agent_pipeline }] = statements;
  const title = user_question ?? (consumer && nameOf(consumer));
  return (
    <article className="thread">
      <div className="thread-head">
        {user_question ? <MessageCircleQuestionMark /> : consumer ? <NodeIcon id={consumer} /> : <Terminal />}
        <h2 className={title ? "clamp" : "muted"}>
          {title ? <a href={queryHref(query_id)}>{title}</a> : "No question given"}
        </h2>
        <Pipeline agents={agent_pipeline} />
      </div>
      <Few most={6}>
        {statements.map((statement) => (
          <StatementRow key={statement.query_id} statement={statement} />
        ))}
      </Few>
    </article>
  );
}

function StatementRow({ statement }: { statement: Summary }) {
  const { query_id, query, rows, duration_ms, timestamp } = statement;
  return (
    <a className="statement" href={queryHref(query_id)}>
      <span className="clip">
        <Sql text={sqlLine(query.sql)} />
      </span>
      <Tables statement={statement} />
      <StatusMark statement={statement} />
      <span className="figure" title={duration_ms === null ? undefined : `Took ${duration(duration_ms)}`}>
        {rows !== null && count(rows, "row")}
      </span>
      <span>
        <VerdictBadge verdict={verdictOf(statement)} />
      </span>
      <span className="figure">
        <Ago time={timestamp} />
      </span>
    </a>
  );
}

function Tables({ statement: { upstream_tables: read, target } }: { statement: Summary }) {
  const title = [read.length > 0 && `Reads ${read.join(", ")}`, target && `Writes ${target.table}`];
  return (
    <span className="tables" title={title.filter(Boolean).join("\n")}>
      {read.length > 0 && <span className="clip">{read.map(bareName).join(", ")}</span>}
      {target && (
        <>
          <ArrowRight aria-label="writes" />
          <strong className="clip">{bareName(target.table)}</strong>
        </>
      )}
    </span>
  );
}
