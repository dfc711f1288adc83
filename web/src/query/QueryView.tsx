import "./query.css";
import { ChevronLeft } from "lucide-react";
import { api, useApi } from "../api/client";
import type { QueryRecord } from "../api/records";
import { count } from "../lib/format";
import { href, useTitle } from "../lib/route";
import { StampedRows } from "../row/StampedRows";
import { Pipeline, StatusMark, VerdictBadge, verdictOf } from "../ui/badges";
import { Ago } from "../ui/parts";
import { Failure, Loading } from "../ui/States";
import { Consumers, Details, OtherExecutions, titleOf, Versions } from "./Details";
import { Diagram } from "./Diagram";
import { Notices } from "./Notices";
import { Shaping } from "./Shaping";
import { SqlSection } from "./SqlSection";

const LONG_QUESTION = 160;

const POLL_MILLISECONDS = 1500;

export function QueryView({ id, params }: { id: string; params: URLSearchParams }) {
  const url = api(`lineage/query/${encodeURIComponent(id)}`);
  const { data: record, error } = useApi<QueryRecord>(url, {
    refreshInterval: (last) => (last?.status === "running" || last?.transaction === "open" ? POLL_MILLISECONDS : 0),
  });
  useTitle(record?.user_question ?? id);

  if (!record && error) {
    return (
      <Failure error={error}>
        Look for it in <a href={href("activity")}>Activity</a>. A token shows only its own tenant’s statements.
      </Failure>
    );
  }
  if (!record) return <Loading>Loading the statement…</Loading>;
  return (
    <div className="page">
      <Heading record={record} />
      <Notices record={record} />
      <div className="two-columns">
        <div className="stack">
          <Diagram record={record} chosen={params.get("output")} />
          <Shaping record={record} />
          <SqlSection query={record.query} />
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

function Heading({ record }: { record: QueryRecord }) {
  const title = titleOf(record);
  const long = title.length > LONG_QUESTION;
  return (
    <div className="heading">
      <a className="back" href={href("activity")}>
        <ChevronLeft />
        Activity
      </a>
      <h1 className={long ? "long" : undefined} tabIndex={long ? 0 : undefined}>
        {title}
      </h1>
      <div className="wrap summary">
        <Pipeline agents={record.agent_pipeline} />
        <StatusMark statement={record} />
        <VerdictBadge verdict={verdictOf(record)} />
        {record.rows !== null && <span>{count(record.rows, "row")}</span>}
        <Ago time={record.timestamp} />
      </div>
    </div>
  );
}
