import type { ApiError } from "../api/client";
import type { Summary } from "../api/records";
import { count, moment, sentence, unique } from "../lib/format";
import { changed, queryHref } from "../lib/route";
import { Pipeline, StatusMark } from "../ui/badges";
import { Few, Section } from "../ui/parts";
import { Person } from "../ui/Person";
import { Sql, withoutLabels } from "../ui/Sql";
import { Failure, Loading } from "../ui/States";
import type { Side } from "./sides";

interface Props {
  name: "a" | "b";
  id: string;
  side: Side | undefined;
  error: ApiError | undefined;
}

export function SideCard({ name, id, side, error }: Props) {
  const change = (
    <a className="small" href={changed({ [name]: null })}>
      Choose another
    </a>
  );
  return (
    <Section
      title={`${sentence(side?.kind ?? "side")} ${name.toUpperCase()}`}
      className={`card side ${name}`}
      aside={change}
    >
      {side ? <Content side={side} /> : error ? <Failure error={error} asked={id} /> : <Loading>Loading…</Loading>}
    </Section>
  );
}

function Content({ side: { address, question, statements, kind } }: { side: Side }) {
  const last = statements.at(-1)!;
  return (
    <>
      <h3 className="clamp">
        <a href={address}>{question ?? `${sentence(kind)} without a question`}</a>
      </h3>
      <p className="wrap summary">
        <Person id={last.user_id} />
        {unique(statements.map((each) => JSON.stringify(each.agent_pipeline))).map((agents) => (
          <Pipeline key={agents} agents={JSON.parse(agents)} />
        ))}
        {moment(last.timestamp)}
      </p>
      <Few most={3}>
        {statements.map((statement) => (
          <Statement key={statement.query_id} statement={statement} />
        ))}
      </Few>
    </>
  );
}

function Statement({ statement }: { statement: Summary }) {
  return (
    <div className="item">
      <p className="wrap muted">
        <StatusMark statement={statement} />
        {statement.rows !== null && count(statement.rows, "row")}
      </p>
      <a className="sql-block" href={queryHref(statement.query_id)}>
        <Sql text={withoutLabels(statement.query.sql)} />
      </a>
    </div>
  );
}
