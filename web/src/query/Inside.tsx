// What the database did beyond the statement's text: the definitions that it ran, and the views that it looked through.

import {
  Calculator,
  Eye,
  Link2,
  PenLine,
  Route,
  ShieldCheck,
  SquareFunction,
  Zap,
  type LucideIcon,
} from "lucide-react";
import type { FollowedDefinition, QueryRecord, ViewStep, Write } from "../api/records";
import { words } from "../lib/format";
import { bareName, columnId, datasetId, tableName } from "../lib/names";
import { leftNothing } from "../lib/outcomes";
import { nodeHref } from "../lib/route";
import { NodeLink } from "../ui/nodes";
import { Few, Section } from "../ui/parts";
import { Sql } from "../ui/Sql";
import { RoutineLink } from "./RoutineLink";

const ICONS: Record<FollowedDefinition["kind"], LucideIcon> = {
  function: SquareFunction,
  procedure: SquareFunction,
  trigger: Zap,
  rule: Route,
  policy: ShieldCheck,
  foreign_key: Link2,
  generated_column: Calculator,
  default: PenLine,
};

export function Inside({ record }: { record: QueryRecord }) {
  const { followed, writes, sources, view_datasets, role } = record;
  const unnamed = writes.filter((write) => write.inferred && !followed.some(({ name }) => name === write.via));
  const read = sources.filter((source) => source.inferred);
  if ([followed, unnamed, read, view_datasets].every((list) => list.length === 0)) return null;
  const steps = stepsOf(record);
  const items = [
    ...view_datasets.map((view) => <View view={view} steps={steps.filter((step) => step.dataset === view)} />),
    ...followed.map((definition) => <Definition definition={definition} record={record} />),
  ];
  return (
    <Section
      title="Inside the database"
      className="card divided"
      aside={role && <span className="muted small">As the role {role}</span>}
    >
      <Few name="inside">{items}</Few>
      {unnamed.map((write, index) => (
        <Written key={index} write={write} record={record} />
      ))}
      {read.length > 0 && (
        <p className="wrap through">
          Inferred reads:
          {read.map(({ dataset }) => (
            <NodeLink key={dataset} id={datasetId(dataset)} />
          ))}
        </p>
      )}
      {(read.length > 0 || writes.some((write) => write.inferred)) && (
        <p className="muted small">
          What is inferred is known from a definition, and was not seen to happen. A branch may have skipped it.
        </p>
      )}
    </Section>
  );
}

function Definition({ definition: { kind, name }, record }: { definition: FollowedDefinition; record: QueryRecord }) {
  const Icon = ICONS[kind];
  return (
    <div className="definition">
      <span className="tile">
        <Icon />
      </span>
      <div className="item">
        <p className="wrap">
          {kind === "function" || kind === "procedure" ? (
            <RoutineLink name={name} record={record} />
          ) : (
            <strong>{name}</strong>
          )}{" "}
          <span className="muted">{words(kind)}</span>
        </p>
        {kind === "policy" && <p className="muted">Decides which rows this role may read or write.</p>}
        {record.writes.map(
          (write, index) => write.via === name && <Written key={index} write={write} record={record} />,
        )}
      </div>
    </div>
  );
}

function Written({ write, record }: { write: Write; record: QueryRecord }) {
  const columns = write.column_lineage.map(({ output }) => output).join(", ");
  return (
    <p className="wrap through">
      {leftNothing(record) ? "Would have written" : "Writes"} <NodeLink id={datasetId(write.dataset)} />
      <span>
        by {words(write.operation).toUpperCase()}
        {columns && `: ${columns}`}
      </span>
      {write.inferred && <span className="badge">Inferred</span>}
    </p>
  );
}

function View({ view, steps }: { view: string; steps: ViewStep[] }) {
  return (
    <div className="definition">
      <span className="tile">
        <Eye />
      </span>
      <div className="item">
        <p className="wrap">
          <a href={nodeHref(datasetId(view))}>
            <strong>{tableName(view)}</strong>
          </a>{" "}
          <span className="muted">view</span>
        </p>
        <Few most={5}>
          {steps.map(({ column, expression }) => (
            <p className="wrap through" key={column}>
              <a href={nodeHref(columnId(view, column))} title={`Show ${bareName(view)}.${column} in the graph`}>
                <code>{column}</code>
              </a>
              {expression ? <Sql text={`= ${expression}`} /> : "is passed on unchanged"}
            </p>
          ))}
        </Few>
      </div>
    </div>
  );
}

/** Each view column once, however many outputs come through it. */
function stepsOf(record: QueryRecord): ViewStep[] {
  const outputs = [record, ...record.writes].flatMap((part) => part.column_lineage).concat(record.returning);
  const steps = outputs.flatMap((output) => output.through ?? []);
  return [...new Map(steps.map((step) => [columnId(step.dataset, step.column), step])).values()];
}
