import useSWR from "swr";
import { api, get, useApi, type ApiError } from "../api/client";
import type { Affected, AffectedRead, Columns, StaleTable } from "../api/corrections";
import type { QueryRecord } from "../api/records";
import { moment } from "../lib/format";
import { datasetId, tableName } from "../lib/names";
import { answerHref, picked, queryHref, update, useTitle } from "../lib/route";
import { Pipeline } from "../ui/badges";
import { Caveats } from "../ui/Caveats";
import { Heading } from "../ui/Heading";
import { NodeLink } from "../ui/nodes";
import { Pager } from "../ui/Pager";
import { Ago, Few, Section } from "../ui/parts";
import { Period, PERIOD_PARAMS, timesOf } from "../ui/Period";
import { Person } from "../ui/Person";
import { Sql, sqlLine } from "../ui/Sql";
import { Failure, Loading, OutOfDate } from "../ui/States";

const TITLE = "What this write affects";

export function AffectedView({ id, params }: { id: string; params: URLSearchParams }) {
  const { data: write } = useApi<QueryRecord>(api(`lineage/query/${encodeURIComponent(id)}`));
  const { data, error } = useSWR<Affected, ApiError>(
    ["affected", id, picked(params, [...PERIOD_PARAMS, "cursor"])],
    () => get(api("lineage/affected", { query_id: id, since: timesOf(params).since, cursor: params.get("cursor") })),
  );
  useTitle(TITLE);
  return (
    <div className="page">
      <Heading title={TITLE} within={<a href={queryHref(id)}>The write</a>}>
        <span>If it corrected a mistake, these used the data from before the correction.</span>
        <span className="actions filters">
          <Period params={params} onChange={(values) => update({ ...values, cursor: null })} isOpenEnded />
        </span>
      </Heading>
      {data && <OutOfDate error={error} />}
      <Caveats of={data} />
      {data ? (
        <div className="two-columns">
          <Reads affected={data} params={params} />
          <aside className="stack">
            <Correction write={write} corrected={data.corrected} />
            <StaleTables tables={data.stale} />
          </aside>
        </div>
      ) : error ? (
        <Failure error={error} asked={id} />
      ) : (
        <Loading>Following the data…</Loading>
      )}
    </div>
  );
}

function Reads({ affected: { queries, next_cursor }, params }: { affected: Affected; params: URLSearchParams }) {
  const isBounded = timesOf(params).since !== null;
  return (
    <Section
      title="Statements that read the old data"
      className="card divided"
      aside={<span className="muted small">Newest first</span>}
    >
      <ul className="list">
        {queries.map((read) => (
          <li key={read.query_id}>
            <Read read={read} />
          </li>
        ))}
      </ul>
      <p className="muted small">
        {queries.length > 0
          ? "The gateway does not see rows, so a statement may have read none of those that changed."
          : `No recorded statement${isBounded ? " of this period" : ""} read it.`}
      </p>
      <Pager params={params} next={next_cursor} />
    </Section>
  );
}

function Read({ read }: { read: AffectedRead }) {
  const { query_id, answer_id, user_question, consumer, old_data, after_fix } = read;
  return (
    <article className="item">
      {user_question && (
        <h3 className="clamp">
          <a href={answer_id ? answerHref(answer_id) : queryHref(query_id)}>{user_question}</a>
        </h3>
      )}
      <a className="sql-block clip" href={queryHref(query_id)}>
        <Sql text={sqlLine(read.query.sql)} />
      </a>
      <p className="wrap muted">
        <Person id={read.user_id} />
        <Pipeline agents={read.agent_pipeline} />
        {consumer && <NodeLink id={consumer} />}
        <span>
          {read.user} read {old_data.map(columnsText).join("; ")}, <Ago time={read.timestamp} />
        </span>
        {after_fix && <span className="badge warn">After the correction</span>}
      </p>
    </article>
  );
}

const columnsText = ({ dataset, columns }: Columns) =>
  tableName(dataset) + (columns?.length ? ` (${columns.join(", ")})` : "");

function Correction({ write, corrected }: { write: QueryRecord | undefined; corrected: Columns[] }) {
  return (
    <Section title="The correction">
      {write && (
        <div className="item">
          <a className="sql-block" href={queryHref(write.query_id)}>
            <Sql text={sqlLine(write.query.sql)} />
          </a>
          <span className="muted">{moment(write.timestamp)}</span>
        </div>
      )}
      {corrected.map((each) => (
        <div key={each.dataset} className="item">
          <TableAndColumns of={each} />
        </div>
      ))}
    </Section>
  );
}

function StaleTables({ tables }: { tables: StaleTable[] }) {
  return (
    <Section title="Tables that still hold old data" className="card divided">
      {tables.length === 0 && <p className="muted">None is known.</p>}
      <Few name="tables">
        {tables.map((table, index) => (
          <div key={index} className="item">
            <TableAndColumns of={table} />
            {table.query_id && <a href={queryHref(table.query_id)}>The statement that filled it</a>}
            {table.written_since && <p className="doubt">A later write may have mended it.</p>}
          </div>
        ))}
      </Few>
    </Section>
  );
}

function TableAndColumns({ of: { dataset, columns } }: { of: Columns }) {
  return (
    <>
      <NodeLink id={datasetId(dataset)} />
      {columns ? <code className="muted">{columns.join(", ")}</code> : <span className="muted">Whole rows</span>}
    </>
  );
}
