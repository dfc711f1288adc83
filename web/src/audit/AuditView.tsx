import "./audit.css";
import { Download, LoaderCircle, ScanSearch, SearchX } from "lucide-react";
import { useMemo, useState } from "react";
import { api, download, type ApiError } from "../api/client";
import { count, moment } from "../lib/format";
import { changed, useTitle } from "../lib/route";
import { Caveats } from "../ui/Caveats";
import { Empty, Failure, Loading, Notice, OutOfDate } from "../ui/States";
import { Accesses } from "./Accesses";
import { Chart } from "./Chart";
import { PAGES_AT_A_TIME, pagesOf, requestOf, statementsOf, useAudit, type Loaded } from "./load";
import { Question } from "./Question";
import { Recipients } from "./Recipients";

export function AuditView({ params }: { params: URLSearchParams }) {
  const subject = params.get("column") || params.get("tag");
  useTitle(subject ? `Audit of ${subject}` : "Audit");
  return (
    <div className="page">
      <div className="page-head">
        <div>
          <h1>Audit</h1>
          <p className="muted">Who received the values of a column or of a tag, also through views and copies.</p>
        </div>
      </div>
      <Question params={params} />
      {subject ? (
        <Findings subject={subject} params={params} />
      ) : (
        <Empty title="Choose a column or a tag" icon={ScanSearch}>
          <p>
            Name a column as <code>customers.email</code>. To tag one, write <code>#pii</code> in its comment.
          </p>
        </Empty>
      )}
    </div>
  );
}

function Findings({ subject, params }: { subject: string; params: URLSearchParams }) {
  const { data: audit, error } = useAudit(params);
  const statements = useMemo(() => statementsOf(audit?.accesses ?? []), [audit]);
  const suggest = (name: string) => <a href={changed({ [params.get("column") ? "column" : "tag"]: name })}>{name}</a>;
  if (!audit) return error ? <Failure error={error} suggest={suggest} /> : <Loading>Following {subject}…</Loading>;
  return (
    <>
      <OutOfDate error={error} />
      <Caveats of={audit} />
      <BeforeTheRecords audit={audit} />
      {audit.next_cursor && <Cut audit={audit} params={params} />}
      {statements.length > 0 ? (
        <>
          <Chart audit={audit} statements={statements} action={<DownloadButton params={params} />} />
          <Recipients statements={statements} />
          <Accesses accesses={audit.accesses} page={Number(params.get("page"))} isCut={audit.next_cursor !== null} />
        </>
      ) : (
        <Empty title="No access was found" icon={SearchX}>
          <p>
            No recorded statement{audit.next_cursor && " that was looked at"} within these filters touched {subject}.
          </p>
          <DownloadButton params={params} />
        </Empty>
      )}
      <p className="muted small">
        As of {moment(audit.loaded)}.{" "}
        {audit.complete_since && `The gateway has every record since ${moment(audit.complete_since)}. `}
        It cannot see direct connections, dumps or replication.
      </p>
    </>
  );
}

/** "Nobody received it last month" must not be read from a gateway that started last week. */
function BeforeTheRecords({ audit: { since, until, complete_since } }: { audit: Loaded }) {
  if (!complete_since || ![since, until].some((time) => time < Date.parse(complete_since))) return null;
  return (
    <Notice tone="warn" title={`The records are whole only since ${moment(complete_since)}.`}>
      This period starts before that, so it may have had accesses that are not shown.
    </Notice>
  );
}

function Cut({ audit: { accesses }, params }: { audit: Loaded; params: URLSearchParams }) {
  return (
    <Notice tone="warn" title={`This is only the latest ${count(accesses.length, "access", "accesses")}.`}>
      The chart and the tables leave out earlier ones, and the CSV has them all.{" "}
      <a href={changed({ pages: pagesOf(params) + PAGES_AT_A_TIME })}>Load more</a>
    </Notice>
  );
}

function DownloadButton({ params }: { params: URLSearchParams }) {
  const [state, setState] = useState<"ready" | "busy" | ApiError>("ready");

  function start() {
    if (state === "busy") return;
    setState("busy");
    download(api("audit", { ...requestOf(params), format: "csv" }), "audit.csv").then(
      () => setState("ready"),
      setState,
    );
  }

  return (
    <span className="wrap download">
      {typeof state !== "string" && <span role="alert">The download failed. {state.message}</span>}
      <button className="button" onClick={start}>
        {state === "busy" ? <LoaderCircle className="spin" /> : <Download />}
        Download CSV
      </button>
    </span>
  );
}
