import { MessageCircleQuestionMark, MessagesSquare, Terminal } from "lucide-react";
import type { Summary } from "../api/records";
import { count, number, unique } from "../lib/format";
import { nameOf } from "../lib/names";
import { answerHref, href, queryHref } from "../lib/route";
import { Pipeline, TagChip } from "../ui/badges";
import { NodeIcon } from "../ui/nodes";
import { Few } from "../ui/parts";
import { Person } from "../ui/Person";
import { StatementRow } from "../ui/StatementRow";
import { firstOf, type Group, type Thread } from "./groups";
import { Rest, type Edges } from "./Rest";

const MOST_STATEMENTS = 6;
const MOST_TAGS = 4;

interface GroupCardProps {
  group: Group;
  showTenant: boolean;
  /** The list is filtered, or has other pages, so the group may have statements that are not in it. */
  isPart: boolean;
  edges: Edges;
}

export function GroupCard({ group, showTenant, isPart, edges }: GroupCardProps) {
  const { tenant, session, threads } = group;
  const total = threads.reduce((sum, thread) => sum + thread.statements.length, 0);
  return (
    <section className="card group">
      {(session || showTenant) && (
        <header>
          {session && (
            <a className="node-link" href={href("activity", { session_id: session })}>
              <MessagesSquare />
              <span className="clip">Session {session}</span>
            </a>
          )}
          {showTenant && <span className="clip">Tenant {tenant}</span>}
          <span>
            {count(total, "statement")}
            {isPart && " here"}
          </span>
        </header>
      )}
      {threads.map((thread) => (
        <ThreadBlock key={thread.key} thread={thread} />
      ))}
      {isPart && <Rest group={group} edges={edges} />}
    </section>
  );
}

function ThreadBlock({ thread: { key, statements } }: { thread: Thread }) {
  const [newest] = statements;
  const question = firstOf(statements, "user_question");
  const senderOf = (each: Summary) =>
    JSON.stringify([each.agent_pipeline, each.user_id, each.user_question ?? question]);
  const hasOneSender = unique(statements.map(senderOf)).length === 1;
  return (
    <article className="thread">
      <div className="thread-head">
        <Title statements={statements} question={question} />
        <span className="wrap">
          <Marks statements={statements} />
          {hasOneSender && <Sender of={newest} />}
        </span>
      </div>
      <Few most={MOST_STATEMENTS} name={key}>
        {statements.map((statement, index) => (
          <div key={statement.query_id}>
            {!hasOneSender && (index === 0 || senderOf(statement) !== senderOf(statements[index - 1]!)) && (
              <p className="wrap sender">
                <Sender of={statement} />
                {statement.agent_pipeline.length === 0 && "No agent given"}
                {statement.user_question !== question && <span className="clip">{statement.user_question}</span>}
              </p>
            )}
            <StatementRow statement={statement} />
          </div>
        ))}
      </Few>
    </article>
  );
}

function Title({ statements, question }: { statements: Thread["statements"]; question: string | null }) {
  const [{ query_id, answer_id }] = statements;
  const consumer = firstOf(statements, "consumer");
  const title = question ?? (consumer && nameOf(consumer)) ?? (answer_id && "Answer without a question");
  return (
    <>
      {question ? <MessageCircleQuestionMark /> : consumer ? <NodeIcon id={consumer} /> : <Terminal />}
      <h2 className={title ? "clamp" : "muted"}>
        {title ? <a href={answer_id ? answerHref(answer_id) : queryHref(query_id)}>{title}</a> : "No question given"}
      </h2>
    </>
  );
}

/** What the statements behind "Show more" must not hide, and the tags of the data. */
function Marks({ statements }: { statements: Summary[] }) {
  const failures = statements.filter(({ status }) => status === "error").length;
  const tags = unique(statements.flatMap((statement) => (statement.status === "ok" ? statement.tags : [])));
  return (
    <>
      {failures > 0 && statements.length > MOST_STATEMENTS && (
        <span className="badge error">{number(failures)} failed</span>
      )}
      {tags.slice(0, MOST_TAGS).map((tag) => (
        <TagChip key={tag} tag={tag} to={href("activity", { tag })} />
      ))}
      {tags.length > MOST_TAGS && (
        <span className="muted small" title={tags.slice(MOST_TAGS).join(", ")}>
          and {count(tags.length - MOST_TAGS, "more tag")}
        </span>
      )}
    </>
  );
}

function Sender({ of }: { of: Summary }) {
  return (
    <>
      <Person id={of.user_id} />
      <Pipeline agents={of.agent_pipeline} />
    </>
  );
}
