import { ArrowUpRight, Sheet, Table2, Tag, X } from "lucide-react";
import { useMemo, useState, type ReactNode } from "react";
import type { QueryRecord } from "../api/records";
import { classes } from "../lib/format";
import { columnId, datasetId } from "../lib/names";
import { nodeHref, update } from "../lib/route";
import { TagChip } from "../ui/badges";
import { Name } from "../ui/Name";
import { NodeLink } from "../ui/nodes";
import { Section } from "../ui/parts";
import { Sql } from "../ui/Sql";
import { flowOf, HEAD, partsRead, ROW, type Box, type Flow, type OutputRow } from "./flow";

const MEET = 40; // where an output's lines come together, in hundredths of the gap between the two sides

const KINDS: Record<OutputRow["kind"], string> = {
  direct: "is copied unchanged",
  aggregation: "is aggregated",
  window: "is computed over a window",
  derived: "is computed",
  constant: "is a constant",
};

/** What the pointer or the keyboard is on. */
type Pointed = { output: string } | { source: string } | null;

export function Diagram({ record, chosen }: { record: QueryRecord; chosen: string | null }) {
  const flow = useMemo(() => flowOf(record), [record]);
  const [pointed, setPointed] = useState<Pointed>(null);
  if (flow.height === 0) return null;

  const outputs = flow.targets.flatMap((box) => box.rows);
  const choice = outputs.find((output) => output.key === chosen);
  const subject = pointed ?? (choice && { output: choice.key });
  const lit = (output: OutputRow, source?: string) => !!subject && isOnPath(subject, output, source);
  const point = (at: Pointed) => ({
    onMouseEnter: () => setPointed(at),
    onMouseLeave: () => setPointed(null),
    onFocus: () => setPointed(at),
    onBlur: () => setPointed(null),
    style: { height: ROW },
  });

  return (
    <Section title="Column lineage" aside={<span className="muted small">Choose an output to follow its path</span>}>
      <div className={classes("diagram", subject && "tracing")} style={{ height: flow.height }}>
        <div role="group" aria-label="Source columns">
          {flow.sources.length === 0 && (
            <p className="no-source">{record.coverage === "complete" ? "Reads no table" : "No source is known"}</p>
          )}
          {flow.sources.map((box) => (
            <BoxFrame key={box.dataset} box={box}>
              {box.rows.map(({ id, column, label }) => (
                <a
                  key={id}
                  className={classes("column", outputs.some((output) => lit(output, id)) && "lit")}
                  href={nodeHref(id)}
                  title={`Show ${column} in the graph`}
                  {...point({ source: id })}
                >
                  <Name text={label} />
                  <ArrowUpRight />
                </a>
              ))}
            </BoxFrame>
          ))}
        </div>
        <Lines flow={flow} outputs={outputs} lit={lit} complete={record.coverage === "complete"} />
        <div role="group" aria-label="Outputs">
          {flow.targets.map((box, index) => (
            <BoxFrame key={index} box={box}>
              {box.rows.map((output) => (
                <button
                  key={output.key}
                  className={classes("column", lit(output) && "lit")}
                  ref={output === choice ? scrollIntoView : undefined}
                  aria-pressed={output === choice}
                  title={output.output}
                  onClick={() => update({ output: output === choice ? null : output.key })}
                  {...point({ output: output.key })}
                >
                  <Name text={output.output} />
                  {output.tags?.length ? <Tag role="img" aria-label={`Tagged ${output.tags.join(", ")}`} /> : null}
                </button>
              ))}
            </BoxFrame>
          ))}
        </div>
      </div>
      {choice && <Explanation output={choice} complete={record.coverage === "complete"} />}
    </Section>
  );
}

const scrollIntoView = (element: HTMLElement | null) => void element?.scrollIntoView({ block: "nearest" });

function isOnPath(subject: NonNullable<Pointed>, output: OutputRow, source?: string): boolean {
  if ("output" in subject) return subject.output === output.key && (!source || output.sources.includes(source));
  return output.sources.includes(subject.source) && (!source || source === subject.source);
}

function BoxFrame({ box, children }: { box: Box<unknown>; children: ReactNode }) {
  return (
    <div className="box" style={{ top: box.top, height: box.height }}>
      <header style={{ height: HEAD }} title={box.dataset ?? undefined}>
        <span className="tile">{box.dataset ? <Table2 /> : <Sheet />}</span>
        <div>
          <h3>
            {box.dataset ? (
              <a href={nodeHref(datasetId(box.dataset))}>
                <Name text={box.title} />
              </a>
            ) : (
              <span className="clip">{box.title}</span>
            )}
          </h3>
          <p className="clip" title={box.caption}>
            {box.caption}
          </p>
        </div>
      </header>
      {children}
    </div>
  );
}

interface LinesProps {
  flow: Flow;
  outputs: OutputRow[];
  complete: boolean;
  lit: (output: OutputRow, source?: string) => boolean;
}

function Lines({ flow, outputs, complete, lit }: LinesProps) {
  const heights = new Map(flow.sources.flatMap((box) => box.rows).map((row) => [row.id, row.y]));
  const lines = outputs.flatMap((output) => [
    ...output.sources.map((source) => ({ d: curve(heights.get(source)!, output.y), lit: lit(output, source) })),
    ...(output.sources.length === 0 ? [{ d: `M80,${output.y}H100`, lit: lit(output) }] : []),
  ]);
  return (
    <div className="lines">
      <svg viewBox={`0 0 100 ${flow.height}`} preserveAspectRatio="none" aria-hidden>
        <path d={lines.map((line) => line.d).join("")} />
        <path className="lit" d={lines.map((line) => (line.lit ? line.d : "")).join("")} />
      </svg>
      {outputs.map((output) => (
        <span key={output.key} className={classes("step", lit(output) && "lit")} style={{ top: output.y }}>
          <Step output={output} complete={complete} />
        </span>
      ))}
    </div>
  );
}

const curve = (from: number, to: number) => `M0,${from}C${MEET / 2},${from} ${MEET / 2},${to} ${MEET},${to}H100`;

/** With a gap in the analysis, an output without inputs may well have a source, so it is called unknown. */
function Step({ output, complete }: { output: OutputRow; complete: boolean }) {
  const untraced = !complete && output.sources.length === 0 && output.kind !== "constant";
  const text = untraced ? "unknown" : stepText(output);
  if (!text) return null;
  return (
    <span className={classes("clip", untraced && "unknown")} title={text}>
      {text}
    </span>
  );
}

/** `transformation` names one function. For `max(a) - min(a)` that is MAX, so all but a plain call shows its formula. */
function stepText({ kind, transformation, expression }: OutputRow): string | null {
  if (kind === "direct") return null;
  const called = expression?.match(/^(\w+)\s*\((?:\*|[\p{L}\p{N}_$."]*)\)$/u)?.[1];
  const isPlain = !expression || kind === "constant" || called?.toUpperCase() === transformation;
  return isPlain ? (transformation ?? kind) : expression;
}

function Explanation({ output, complete }: { output: OutputRow; complete: boolean }) {
  const traced = output.inputs.length > 0;
  return (
    <div className="explanation" role="status" aria-label="Chosen output">
      <div>
        <p className="wrap">
          <strong>{output.output}</strong>{" "}
          {traced
            ? KINDS[output.kind]
            : complete || output.kind === "constant"
              ? "takes no column’s value"
              : "has no known source"}
          {traced && " from"}
          {output.inputs.map(({ dataset, column }, index) => (
            <NodeLink key={index} id={columnId(dataset, column)} />
          ))}
          {output.inputs.map((input, index) => input.fields && <code key={index}>{partsRead([input])}</code>)}
          {output.tags?.map((tag) => (
            <TagChip key={tag} tag={tag} />
          ))}
        </p>
        {output.kind !== "direct" && output.expression && <Sql text={output.expression} />}
        {output.through?.map(({ dataset, column, expression }) => (
          <div key={columnId(dataset, column)}>
            <p className="wrap">
              through <NodeLink id={columnId(dataset, column)} />
            </p>
            {expression && expression !== output.expression && <Sql text={expression} />}
          </div>
        ))}
      </div>
      <button className="icon-button compact" aria-label="Clear the choice" onClick={() => update({ output: null })}>
        <X />
      </button>
    </div>
  );
}
