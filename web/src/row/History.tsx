import type { Change, Field, FieldLineage } from "../api/provenance";
import { moment } from "../lib/format";
import { columnId } from "../lib/names";
import { queryHref } from "../lib/route";
import { PinLine, pinText } from "../query/Details";
import { Pipeline } from "../ui/badges";
import { NodeLink } from "../ui/nodes";
import { Facts, Section } from "../ui/parts";
import { Sql } from "../ui/Sql";
import { Diff } from "./Diff";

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

export function History({ column, field }: { column: string; field: Field }) {
  const since = field.since && <span className="muted small">Unchanged since {moment(field.since)}</span>;
  return (
    <Section title={`History of ${column}`} aside={since}>
      {(field.history.length === 0 || field.origin === "hidden") && <p className="muted">{field.explanation}</p>}
      <ol className="timeline">
        {field.history.map((change, index) => (
          <Entry key={index} change={change} column={column} />
        ))}
      </ol>
      {field.history_truncated && <p className="muted small">Earlier changes are left out.</p>}
    </Section>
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
  return (
    <>
      <p className="wrap">
        {inputs.map(({ dataset, column }, index) => (
          <NodeLink key={index} id={columnId(dataset, column)} />
        ))}
      </p>
      {transformation && <Sql text={expression ?? transformation} />}
    </>
  );
}
