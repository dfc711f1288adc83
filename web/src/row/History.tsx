import { api } from "../api/client";
import { useProvenance, type Change, type Field, type FieldLineage, type Row } from "../api/provenance";
import { moment, number } from "../lib/format";
import { columnId, distinctNames } from "../lib/names";
import { changed, queryHref, type Values } from "../lib/route";
import { PinLine, pinText } from "../query/Details";
import { Pipeline } from "../ui/badges";
import { NodeLink } from "../ui/nodes";
import { Facts, Section } from "../ui/parts";
import { Sql } from "../ui/Sql";
import { Loading, Notice } from "../ui/States";
import { Diff } from "./Diff";

const PAGE = 100; // as many as come with the row

const OPERATIONS = {
  insert: "Inserted",
  update: "Updated",
  delete: "Deleted",
  truncate: "Truncated",
  move: "Moved to another key",
};

const ORIGINS: Record<Change["origin"], string> = {
  statement: "A statement without a question",
  purged: "A statement that is no longer kept",
  outside: "Outside the gateway",
  unrecorded: "A statement that was not recorded",
  before_stamping: "Before stamping",
  hidden: "Not visible to this tenant",
};

export function Origin({ change, column }: { change: Change; column: string }) {
  const text = change.user_question ?? ORIGINS[change.origin];
  if (!change.query_id) return <span className="muted">{text}</span>;
  return (
    <a className="clamp" href={queryHref(change.query_id, { output: column })}>
      {text}
    </a>
  );
}

interface HistoryProps {
  column: string;
  field: Field;
  /** The parameters that name the row. */
  asked: Values;
  cursor: string | null;
}

export function History({ column, field, asked, cursor }: HistoryProps) {
  const earlier = useProvenance<Row>(cursor && api("provenance", { ...asked, column, cursor, limit: PAGE }));
  const page = cursor ? earlier.data?.fields[column] : field;
  const since = field.since && !field.maybe_rewritten && (
    <span className="muted small">Unchanged since {moment(field.since)}</span>
  );
  return (
    <Section key={`${column} ${cursor}`} title={`History of ${column}`} aside={since}>
      {field.maybe_rewritten && <Notice tone="warn">{field.explanation}</Notice>}
      {(field.history.length === 0 || field.origin === "hidden") && <p className="muted">{field.explanation}</p>}
      {!page ? (
        (earlier.error?.message ?? <Loading>Loading the changes…</Loading>)
      ) : (
        <>
          <Position column={column} page={page} />
          <ol className="timeline">
            {page.history.map((change, index) => (
              <Entry key={index} change={change} column={column} />
            ))}
          </ol>
          <Position column={column} page={page} />
        </>
      )}
    </Section>
  );
}

/** Changes are numbered from the oldest, and a cursor is the number of the newest one on its page. */
function Position({ column, page: { history, history_total, next_cursor } }: { column: string; page: Field }) {
  if (history.length === history_total) return null;
  const before = Number(next_cursor);
  const newest = before + history.length;
  const to = (cursor: string | number | null) => changed({ field: column, cursor });
  return (
    <nav className="wrap position" aria-label="Pages of changes">
      <span className="muted">
        Changes {number(before + 1)} to {number(newest)} of {number(history_total)}
      </span>
      {newest < history_total && (
        <a className="button" href={to(newest + PAGE < history_total ? newest + PAGE : null)}>
          Later
        </a>
      )}
      {next_cursor && (
        <a className="button" href={to(next_cursor)}>
          Earlier
        </a>
      )}
    </nav>
  );
}

function Entry({ change, column }: { change: Change; column: string }) {
  const { operation, written_at, explanation, agent_pipeline, source, parents } = change;
  return (
    <li>
      <p className="spread">
        <strong>{operation ? OPERATIONS[operation] : ORIGINS[change.origin]}</strong>
        {written_at && (
          <time className="figure" dateTime={written_at}>
            {moment(written_at)}
          </time>
        )}
      </p>
      <Diff change={change} />
      <Facts>
        {{
          By: operation && <Origin change={change} column={column} />,
          "Query id": change.origin === "purged" && <code>{change.query_id}</code>,
          Agents: agent_pipeline.length > 0 && <Pipeline agents={agent_pipeline} />,
          Source: source && <NodeLink id={`source:${source}`} />,
          "Made from":
            change.origin === "statement" &&
            ["insert", "update"].includes(operation ?? "") &&
            (change.possible.length > 0 ? <Candidates possible={change.possible} /> : <MadeFrom lineage={change} />),
          Via: change.via,
          Read:
            parents.length > 0 &&
            parents.map((pin, index) => <PinLine key={index} dataset={pin.dataset} text={pinText(pin)} />),
          "Field note": change.column_note,
          Note: change.note,
        }}
      </Facts>
      {explanation && <p className="muted small">{explanation}</p>}
    </li>
  );
}

function Candidates({ possible }: { possible: FieldLineage[] }) {
  return (
    <>
      <p className="muted">It is not known which branch of the statement ran. The value may come from:</p>
      {possible.map((lineage, index) => (
        <div key={index}>
          <MadeFrom lineage={lineage} />
        </div>
      ))}
    </>
  );
}

function MadeFrom({ lineage: { inputs, expression, transformation } }: { lineage: FieldLineage }) {
  if (inputs === null)
    return <span className="muted">Not known: a default, a trigger or a function may have set it</span>;
  if (inputs.length === 0 && !transformation) return "A constant, or a value that the client sent";
  const ids = inputs.map(({ dataset, column }) => columnId(dataset, column));
  const name = distinctNames(ids);
  return (
    <>
      <p className="wrap">
        {ids.map((id, index) => (
          <NodeLink key={index} id={id} name={name(id)} />
        ))}
      </p>
      {transformation && <Sql text={expression ?? transformation} />}
    </>
  );
}
