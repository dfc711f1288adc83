import "./query.css";
import { GitCompareArrows, Waypoints } from "lucide-react";
import { api, useApi } from "../api/client";
import type { QueryRecord } from "../api/records";
import { count } from "../lib/format";
import { affectedHref, answerHref, compareHref, href, useTitle } from "../lib/route";
import { StampedRows } from "../row/StampedRows";
import { Pipeline, StatusMark, TagChip, VerdictBadge, verdictOf } from "../ui/badges";
import { Heading } from "../ui/Heading";
import { Ago } from "../ui/parts";
import { Person } from "../ui/Person";
import { Failure, Loading, OutOfDate } from "../ui/States";
import { Consumers, Details, OtherExecutions, titleOf, Versions } from "./Details";
import { Diagram } from "./Diagram";
import { Inside } from "./Inside";
import { Notices } from "./Notices";
import { Shaping } from "./Shaping";
import { SqlSection } from "./SqlSection";

const POLL_MILLISECONDS = 1500;

export function QueryView({ id, params }: { id: string; params: URLSearchParams }) {
  const url = api(`lineage/query/${encodeURIComponent(id)}`);
  const { data: record, error } = useApi<QueryRecord>(url, {
    refreshInterval: (last) => (last?.status === "running" || last?.transaction === "open" ? POLL_MILLISECONDS : 0),
  });
  useTitle(record?.user_question ?? id);

  if (!record && error) {
    return (
      <Failure error={error} asked={id}>
        Look for it in <a href={href("activity")}>Activity</a>. A token shows only its own tenant’s statements.
      </Failure>
    );
  }
  if (!record) return <Loading>Loading the statement…</Loading>;
  return (
    <div className="page">
      <QueryHeading record={record} />
      <OutOfDate error={error} />
      <Notices record={record} />
      <div className="two-columns">
        <div className="stack">
          <Diagram record={record} chosen={params.get("output")} />
          <Inside record={record} />
          <Shaping record={record} />
          <SqlSection query={record.query} asSent={params.has("as_sent")} />
          <StampedRows record={record} params={params} />
        </div>
        <aside className="stack">
          <Details record={record} />
          <Versions record={record} />
          <Consumers record={record} />
          <OtherExecutions ids={record.other_executions} />
        </aside>
      </div>
    </div>
  );
}

function QueryHeading({ record }: { record: QueryRecord }) {
  const { query_id, answer_id, kind, status, transaction, writes } = record;
  const isInAnswer = answer_id && kind !== "session" && kind !== "catalog";
  const hasCorrected = status === "ok" && transaction === "committed" && writes.length > 0;
  return (
    <Heading title={titleOf(record)} within={isInAnswer && <a href={answerHref(answer_id)}>The whole answer</a>}>
      <Person id={record.user_id} />
      <Pipeline agents={record.agent_pipeline} />
      <StatusMark statement={record} />
      <VerdictBadge verdict={verdictOf(record)} />
      {record.rows !== null && <span>{count(record.rows, "row")}</span>}
      <Ago time={record.timestamp} />
      {record.tags.map((tag) => (
        <TagChip key={tag} tag={tag} />
      ))}
      <span className="actions">
        {hasCorrected && (
          <a className="button" href={affectedHref(query_id)}>
            <Waypoints />
            What it affects
          </a>
        )}
        <a className="button" href={compareHref(query_id)}>
          <GitCompareArrows />
          Compare
        </a>
      </span>
    </Heading>
  );
}
