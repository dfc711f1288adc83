import type { Aspect, Difference, Held, WriteBetween } from "../api/corrections";
import { count, moment, versionText } from "../lib/format";
import { datasetId } from "../lib/names";
import { href, queryHref } from "../lib/route";
import { NodeLink } from "../ui/nodes";
import { Few, Section } from "../ui/parts";
import { Sql, sqlLine } from "../ui/Sql";

const TITLES: Record<Aspect, string> = {
  outputs: "What is computed",
  sources: "The tables",
  filters: "The filters",
  joins: "The joins",
  grouping: "The grouping",
  literals: "The values in the SQL",
  parameters: "The bound values, by their hashes",
  role: "The role",
  settings: "The settings",
  versions: "The data in",
};

export function Differences({ differences }: { differences: Difference[] }) {
  return (
    <Section
      title="What differs"
      className="card divided"
      aside={<span className="muted small">Each side shows only what the other lacks</span>}
    >
      <ul className="list">
        {differences.map((difference, index) => (
          <li key={index}>
            <DifferenceBlock difference={difference} />
          </li>
        ))}
      </ul>
    </Section>
  );
}

function DifferenceBlock({ difference }: { difference: Difference }) {
  const { aspect, dataset } = difference;
  return (
    <article className="item" aria-label={TITLES[aspect]}>
      <h3 className="wrap label">
        {TITLES[aspect]} {dataset && <NodeLink id={datasetId(dataset)} />}
      </h3>
      <div className="sides">
        <Lines name="a" lines={linesOf(difference.a)} />
        <Lines name="b" lines={linesOf(difference.b)} />
      </div>
      <WritesBetween difference={difference} />
    </article>
  );
}

function linesOf(held: Held): string[] {
  if (held === null) return [];
  if (typeof held === "string") return [held];
  if (Array.isArray(held)) return held.map((item) => (typeof item === "number" ? versionText(item) : item));
  return Object.entries(held).map(([name, value]) => `${name}: ${value ?? "the engine’s default"}`);
}

function Lines({ name, lines }: { name: string; lines: string[] }) {
  return (
    <div className={`held ${name}`}>
      <strong>{name.toUpperCase()}</strong>
      <div>
        {lines.length === 0 && <span className="muted">Nothing more</span>}
        <Few>
          {lines.map((line, index) => (
            <code key={index}>{line}</code>
          ))}
        </Few>
      </div>
    </div>
  );
}

function WritesBetween({ difference: { dataset, writes, writes_truncated } }: { difference: Difference }) {
  if (!writes?.length) return null;
  return (
    <>
      <p className="muted">Written in between:</p>
      <Few most={4}>
        {writes.map((write, index) => (
          <Write key={index} write={write} />
        ))}
      </Few>
      {writes_truncated && (
        <p className="muted">
          These are the latest. <a href={href("activity", { table: dataset, kind: "write,ddl" })}>See all writes</a>
        </p>
      )}
    </>
  );
}

function Write({ write }: { write: WriteBetween }) {
  const { version, query_id, timestamp, sql, rows, user, user_id, user_question, note } = write;
  const facts = [
    versionText(version),
    moment(timestamp),
    user_id ?? user,
    typeof rows === "number" && count(rows, "row"),
    note ?? user_question,
  ];
  const caption = <span className="muted small clip">{facts.filter(Boolean).join(" · ")}</span>;
  if (!query_id || !sql) return <p className="entry">Its record is not available.{caption}</p>;
  return (
    <a className="entry" href={queryHref(query_id)}>
      <span className="clip">
        <Sql text={sqlLine(sql)} />
      </span>
      {caption}
    </a>
  );
}
