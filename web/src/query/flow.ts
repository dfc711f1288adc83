// Places the source columns and the outputs of one statement. Only heights are fixed: the width is the page's.

import type { ColumnLineage, Input, QueryRecord, Target, Write } from "../api/records";
import { count, unique, words } from "../lib/format";
import { columnId, tableName } from "../lib/names";
import { hasFailed, leftNothing } from "../lib/outcomes";

export const HEAD = 48;
export const ROW = 32;
const FOOT = 6;
const GAP = 16;
const TALL = 480;

const WITHOUT_RESULT = {
  error: "the statement failed",
  skipped: "the statement did not run",
  running: "still running",
  unknown: "not known to have arrived",
};

export interface SourceRow {
  id: string;
  column: string;
  label: string;
  y: number;
}

export interface OutputRow extends ColumnLineage {
  key: string; // its name, numbered when the statement has several of that name
  sources: string[];
  y: number;
}

export interface Box<Row> {
  title: string;
  caption: string;
  dataset: string | null;
  rows: Row[];
  top: number;
  height: number;
}

export interface Flow {
  sources: Box<SourceRow>[];
  targets: Box<OutputRow>[];
  height: number;
}

type Unplaced<Row> = Omit<Box<Omit<Row, "y">>, "top" | "height">;

export function flowOf(record: QueryRecord): Flow {
  const targets = targetsOf(record);
  const sources = sourcesOf(
    record,
    targets.flatMap((box) => box.rows),
  );
  const height = Math.max(heightOf(sources), heightOf(targets));
  return { sources: placed(sources, height), targets: placed(targets, height), height };
}

function targetsOf(record: QueryRecord): Unplaced<OutputRow>[] {
  const { target, writes, column_lineage, returning } = record;
  const temporary = target?.temporary ? [{ ...target, column_lineage }] : [];
  const boxes = [...temporary, ...writes].map((write: Target & Write) => ({
    title: tableName(write.dataset),
    caption: [
      words(write.operation),
      leftNothing(record) && (record.status === "ok" ? "rolled back" : "not written"),
      write.version && `version ${write.version}`,
      write.inferred && "inferred",
    ]
      .filter(Boolean)
      .join(" · "),
    dataset: write.temporary ? null : (write.dataset as string | null),
    outputs: write.column_lineage,
  }));
  const returned = target ? returning : column_lineage;
  if (returned.length > 0) {
    boxes.push({ ...resultTitles(record), dataset: null, outputs: returned });
  }
  const seen = new Map<string, number>();
  return boxes.map(({ outputs, ...box }) => ({ ...box, rows: outputs.map((output) => keyed(output, seen)) }));
}

function resultTitles({ status, rows }: QueryRecord): { title: string; caption: string } {
  if (status === "ok") return { title: "Result", caption: "returned to the client" };
  if (status === "error" && rows) return { title: "Result", caption: `broken off after ${count(rows, "row")}` };
  return { title: "Intended result", caption: WITHOUT_RESULT[status] };
}

function keyed(output: ColumnLineage, seen: Map<string, number>): Omit<OutputRow, "y"> {
  const number = (seen.get(output.output) ?? 0) + 1;
  seen.set(output.output, number);
  const sources = output.inputs.map((input) => columnId(input.dataset, input.column));
  return { ...output, key: number > 1 ? `${output.output}#${number}` : output.output, sources };
}

/** Tables and columns come in the order in which the outputs first use them, so that few lines cross. */
function sourcesOf(record: QueryRecord, outputs: ColumnLineage[]): Unplaced<SourceRow>[] {
  const tables = Map.groupBy(
    outputs.flatMap((output) => output.inputs),
    (input) => input.dataset,
  );
  for (const { dataset } of record.sources) if (!tables.has(dataset)) tables.set(dataset, []);
  return [...tables].map(([dataset, inputs]) => ({
    title: tableName(dataset),
    caption: captionOf(record, dataset, inputs.length > 0),
    dataset,
    rows: [...Map.groupBy(inputs, (input) => input.column)].map(([column, uses]) => ({
      id: columnId(dataset, column),
      column,
      label: partsRead(uses),
    })),
  }));
}

/** `address.city, address.zip` where only these fields of a ROW are read, and otherwise the column's name. */
export function partsRead(uses: Input[]): string {
  const { column } = uses[0]!;
  if (uses.some((use) => !use.fields?.length)) return column;
  return unique(uses.flatMap((use) => use.fields!.map((field) => `${column}.${field}`))).join(", ");
}

function captionOf(record: QueryRecord, dataset: string, givesValues: boolean): string {
  if (hasFailed(record)) return "it tried to read this";
  if (record.past_datasets?.includes(dataset)) return "read as it was earlier";
  if (!givesValues) return record.coverage === "complete" ? "read for its rows only" : "no value is traced to it";
  const version = record.parents.find((pin) => pin.dataset === dataset)?.version;
  const inferred = record.sources.some((source) => source.dataset === dataset && source.inferred);
  return (version ? `read at version ${version}` : "read") + (inferred ? " · inferred" : "");
}

const boxHeight = (rows: unknown[]) => HEAD + (rows.length > 0 ? rows.length * ROW + FOOT : 0);

function heightOf(boxes: { rows: unknown[] }[]): number {
  return Math.max(boxes.reduce((sum, box) => sum + boxHeight(box.rows) + GAP, 0) - GAP, 0);
}

/** The shorter side of a small diagram is centred. A tall one starts level, so that `SELECT *` has straight lines. */
function placed<Row>(boxes: Unplaced<Row>[], room: number) {
  let next = room > TALL ? 0 : (room - heightOf(boxes)) / 2;
  return boxes.map((box) => {
    const [top, height] = [next, boxHeight(box.rows)];
    next += height + GAP;
    return { ...box, top, height, rows: box.rows.map((row, at) => ({ ...row, y: top + HEAD + (at + 0.5) * ROW })) };
  });
}
