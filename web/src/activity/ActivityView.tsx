import "./activity.css";
import { Pause, Play, SearchX } from "lucide-react";
import useSWR from "swr";
import { api, get, type ApiError } from "../api/client";
import type { Queries } from "../api/records";
import { FirstVisit } from "../catalog/FirstVisit";
import { href, picked, search, update, useTitle } from "../lib/route";
import { useLasting } from "../lib/useLasting";
import { Caveats } from "../ui/Caveats";
import { useAsWayBack } from "../ui/Heading";
import { LIST_FILTERS } from "../ui/OtherFilters";
import { Pager } from "../ui/Pager";
import { timesOf } from "../ui/Period";
import { Empty, Failure, Loading, Notice, OutOfDate } from "../ui/States";
import { Filters, FILTERS, isFiltered } from "./Filters";
import { GroupCard } from "./GroupCard";
import { grouped } from "./groups";

const PAGE = 100;
const POLL_MILLISECONDS = 2000;
const BLINK_MILLISECONDS = 400; // For so long the last filter's rows stay, dimmed, so that typing does not flicker.
const OVERDUE_MILLISECONDS = 4000; // The gateway itself waits up to 2 seconds for its recorder.

export function ActivityView({ params }: { params: URLSearchParams }) {
  const [paused, older] = [params.has("paused"), params.has("cursor")];
  const asked = search(picked(params, [...FILTERS, "cursor"]));
  const { data, error, isLoading, isValidating } = useSWR<Page, ApiError>(["activity", asked], () => load(asked), {
    refreshInterval: paused || older ? 0 : POLL_MILLISECONDS,
    keepPreviousData: true,
  });
  const isOfOtherFilters = data?.asked !== asked;
  const isOverdue = useLasting(isValidating && !isLoading, OVERDUE_MILLISECONDS);
  const isGone = useLasting(isOfOtherFilters, BLINK_MILLISECONDS) || (error && (isOfOtherFilters || !error.passing));
  const shown = isGone ? undefined : data;
  const state = paused ? "Paused" : error || isOverdue ? "Not updating" : isOfOtherFilters ? "Loading" : "Live";
  useTitle("Activity");
  useAsWayBack(params);

  return (
    <div className="page">
      <div className="page-head">
        <div>
          <h1>Activity</h1>
          <p className="muted">What was asked, and the statements that answered it.</p>
        </div>
        {!older && <LiveButton state={state} paused={paused} />}
      </div>
      <Filters params={params} statements={data?.queries ?? []} />
      {shown ? (
        <div className="stack" aria-busy={isOfOtherFilters}>
          <OutOfDate error={error} />
          {isOverdue && !error && (
            <Notice tone="warn" title="This may be out of date.">
              The gateway has not answered the latest request yet.
            </Notice>
          )}
          <Caveats of={shown} />
          <Statements page={shown} />
        </div>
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

function LiveButton({ state, paused }: { state: string; paused: boolean }) {
  return (
    <button
      className="button"
      onClick={() => update({ paused: paused ? null : 1 })}
      title={paused ? "Resume" : "Pause"}
    >
      <span className={state === "Live" ? "dot live" : "dot"} />
      {state}
      {paused ? <Play /> : <Pause />}
    </button>
  );
}

interface Page extends Queries {
  asked: string; // the filters and the cursor that it is for
}

/** A period counts back from each poll, so the request is made afresh every time. */
async function load(asked: string): Promise<Page> {
  const params = new URLSearchParams(asked);
  const values = { ...picked(params, [...Object.keys(LIST_FILTERS), "cursor"]), ...timesOf(params), limit: PAGE };
  return { ...(await get<Queries>(api("lineage/queries", values))), asked };
}

function Statements({ page }: { page: Page }) {
  const params = new URLSearchParams(page.asked);
  if (page.queries.length === 0) return params.size > 0 ? <NoMatch /> : <FirstVisit />;
  const manyTenants = new Set(page.queries.map((statement) => statement.tenant_id)).size > 1;
  const isPart = isFiltered(params) || params.has("cursor") || page.next_cursor !== null;
  const edges = {
    newest: params.has("cursor") ? page.queries[0] : undefined,
    oldest: page.next_cursor ? page.queries.at(-1) : undefined,
  };
  return (
    <>
      {grouped(page.queries).map((group) => (
        <GroupCard key={group.key} group={group} showTenant={manyTenants} isPart={isPart} edges={edges} />
      ))}
      <Pager params={params} next={page.next_cursor} />
    </>
  );
}

const ClearFilters = () => <a href={href("activity")}>Clear the filters</a>;

function NoMatch() {
  return (
    <Empty title="No statement matches" icon={SearchX}>
      <p>A table, column, tag, agent, person or session must be named in full.</p>
      <ClearFilters />
    </Empty>
  );
}
