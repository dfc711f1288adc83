import "./statements.css";
import { ArrowRight } from "lucide-react";
import type { Summary } from "../api/records";
import { count, duration } from "../lib/format";
import { bareName } from "../lib/names";
import { causeOf } from "../lib/outcomes";
import { queryHref } from "../lib/route";
import { StatusMark, VerdictBadge, verdictOf } from "./badges";
import { Ago } from "./parts";
import { Sql, sqlLine } from "./Sql";

export function StatementRow({ statement }: { statement: Summary }) {
  const { query_id, query, rows, duration_ms, timestamp, status } = statement;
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
      {status === "error" && <span className="cause">{causeOf(statement)}</span>}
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
