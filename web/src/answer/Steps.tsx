import type { Answer, Summary } from "../api/records";
import { classes, count, duration, number } from "../lib/format";
import { causeOf } from "../lib/outcomes";
import { queryHref } from "../lib/route";
import { Pipeline, StatusMark, VerdictBadge, verdictOf } from "../ui/badges";
import { Few, Section } from "../ui/parts";
import { Sql, withoutLabels } from "../ui/Sql";

const MOST_STEPS = 25;
const MOST_CHARACTERS = 500;
const MOST_LINES = 6;

export function Steps({ answer: { queries, user_question } }: { answer: Answer }) {
  return (
    <Section
      title="Statements"
      className="card steps"
      aside={<span className="muted small">In the order in which they were sent</span>}
    >
      <Few most={MOST_STEPS} name="statements">
        {queries.map((statement, index) => (
          <Step key={statement.query_id} statement={statement} place={index + 1} question={user_question} />
        ))}
      </Few>
    </Section>
  );
}

function Step({ statement, place, question }: { statement: Summary; place: number; question: string | null }) {
  const { query_id, query, status, rows, duration_ms, agent_pipeline, user_question } = statement;
  return (
    <article className={classes("answer-step", status === "error" && "failed")}>
      <span className="place">{number(place)}</span>
      <div className="item">
        <div className="wrap summary">
          <Pipeline agents={agent_pipeline} />
          <StatusMark statement={statement} />
          {rows !== null && <span>{count(rows, "row")}</span>}
          {duration_ms !== null && <span>{duration(duration_ms)}</span>}
          <VerdictBadge verdict={verdictOf(statement)} />
        </div>
        {user_question && user_question !== question && <p className="clamp">{user_question}</p>}
        <a className="sql-block" href={queryHref(query_id)} title="Open this statement">
          <Sql text={startOf(withoutLabels(query.sql))} />
        </a>
        {status === "error" && <p className="cause">{causeOf(statement)}</p>}
      </div>
    </article>
  );
}

function startOf(sql: string): string {
  const start = sql.slice(0, MOST_CHARACTERS).split("\n", MOST_LINES).join("\n");
  return start === sql ? sql : `${start} …`;
}
