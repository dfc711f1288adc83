import "./activity.css";
import { Pause, Play, SearchX } from "lucide-react";
import { useState } from "react";
import useSWR from "swr";
import { api, get, type ApiError } from "../api/client";
import type { Queries } from "../api/records";
import { FirstVisit } from "../catalog/FirstVisit";
import { count } from "../lib/format";
import { changed, href, useTitle, type Values } from "../lib/route";
import { Empty, Failure, Loading, Notice } from "../ui/States";
import { Filters, FILTERS, PERIODS } from "./Filters";
import { GroupCard } from "./GroupCard";
import { grouped } from "./groups";

const PAGE = 100;
const POLL_MILLISECONDS = 2000;

export function ActivityView({ params }: { params: URLSearchParams }) {
  const [paused, setPaused] = useState(false);
  const older = params.has("cursor");
  const { data, error } = useSWR<Queries, ApiError>(["activity", `${params}`], () => load(params), {
    refreshInterval: paused || older ? 0 : POLL_MILLISECONDS,
    keepPreviousData: true,
  });
  const shown = error && !error.passing ? undefined : data;
  useTitle("Activity");

  return (
    <div className="page">
      <div className="page-head">
        <div>
          <h1>Activity</h1>
          <p className="muted">What was asked, and the statements that answered it.</p>
        </div>
        {!older && (
          <button className="button" onClick={() => setPaused(!paused)} title={paused ? "Resume" : "Pause"}>
            <span className={paused || error ? "dot" : "dot live"} />
            {paused ? "Paused" : error ? "Not updating" : "Live"}
            {paused ? <Play /> : <Pause />}
          </button>
        )}
      </div>
      <Filters params={params} statements={data?.queries ?? []} />
      {error && shown && (
        <Notice tone="warn" title="This list may be out of date.">
          {error.message} This page keeps trying.
        </Notice>
      )}
      {shown?.warnings.map((warning) => (
        <Notice key={warning} tone="warn" title="Check the filters.">
          {warning}
        </Notice>
      ))}
      {shown && shown.pending > 0 && !older && (
        <Notice tone="warn" title="The recorder is behind.">
          {count(shown.pending, "statement")} may be missing from this list.
        </Notice>
      )}
      {shown ? (
        <Statements page={shown} params={params} />
      ) : error ? (
        <Failure error={error}>
          <ClearFilters />
        </Failure>
      ) : (
        <Loading>Loading activity…</Loading>
      )}
    </div>
  );
}

/** A period counts back from each poll, so the request is made afresh every time. */
function load(params: URLSearchParams): Promise<Queries> {
  const values: Values = Object.fromEntries([...FILTERS, "cursor"].map((name) => [name, params.get(name)]));
  const period = PERIODS.find(({ value }) => value === params.get("period"));
  if (period) values.since = new Date(Date.now() - period.minutes * 60_000).toISOString();
  return get(api("lineage/queries", { ...values, period: null, limit: PAGE }));
}

function Statements({ page, params }: { page: Queries; params: URLSearchParams }) {
  if (page.queries.length === 0) return params.size > 0 ? <NoMatch /> : <FirstVisit />;
  const manyTenants = new Set(page.queries.map((statement) => statement.tenant_id)).size > 1;
  const toTop = () => document.querySelector("main")?.scrollTo(0, 0);
  return (
    <>
      {grouped(page.queries).map((group) => (
        <GroupCard key={group.key} group={group} showTenant={manyTenants} />
      ))}
      <nav className="pager" aria-label="Pages">
        {params.has("cursor") && (
          <a className="button" href={changed({ cursor: null })} onClick={toTop}>
            Newest
          </a>
        )}
        {page.next_cursor && (
          <a className="button" href={changed({ cursor: page.next_cursor })} onClick={toTop}>
            Older
          </a>
        )}
      </nav>
    </>
  );
}

const ClearFilters = () => <a href={href("activity")}>Clear the filters</a>;

function NoMatch() {
  return (
    <Empty title="No statement matches" icon={SearchX}>
      <p>A table, column, agent or session must be named in full.</p>
      <ClearFilters />
    </Empty>
  );
}
