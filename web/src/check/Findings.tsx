import type { CheckItem, CheckResult } from "../api/records";
import { asSentence, count, moment } from "../lib/format";
import { queryHref } from "../lib/route";
import { BlindSpots } from "../ui/Caveats";
import { NodeLink } from "../ui/nodes";
import { Ago, Few, Section } from "../ui/parts";
import { Sql, sqlLine } from "../ui/Sql";
import { Notice } from "../ui/States";
import { SendersLine, WhomToTell } from "./Senders";

export interface Checked extends CheckResult {
  time: string;
}

type OnLine = (line: number) => void;

/** Statements that are not recorded yet are among a check's blind spots. */
export function Findings({ result, onLine }: { result: Checked; onLine: OnLine }) {
  const { breaks, changes, blind_spots, blind_spots_truncated } = result;
  return (
    <>
      <Verdict result={result} />
      <BlindSpots spots={blind_spots} truncated={blind_spots_truncated}>
        More may break than is shown.
      </BlindSpots>
      <WhomToTell items={[...breaks, ...changes]} />
      <Items title="Breaks" meaning="These would fail" items={breaks} onLine={onLine} />
      <Items title="Changes" meaning="These would do something else, or may fail" items={changes} onLine={onLine} />
    </>
  );
}

function Verdict({ result }: { result: Checked }) {
  const { upstream, database, statements, observed_since, time } = result;
  const { tone, title } = verdictOf(result);
  return (
    <Notice tone={tone} title={title}>
      Checked <Ago time={time} /> in {[upstream, database].filter(Boolean).join(" / ")}, against{" "}
      {count(statements, "distinct statement")}
      {observed_since && ` seen since ${moment(observed_since)}`}.
    </Notice>
  );
}

function verdictOf({ breaks, changes, blind_spots }: CheckResult) {
  const changed = changes.length > 0 ? `${count(changes.length, "thing")} would change` : "";
  if (breaks.length > 0) {
    return {
      tone: "bad",
      title: `${count(breaks.length, "thing")} would break${changed && `, and ${changed}`}.`,
    } as const;
  }
  if (blind_spots.some(({ code }) => code === "incomplete")) {
    return { tone: "bad", title: "The check did not finish, so it may have missed a break." } as const;
  }
  const nothing = blind_spots.length > 0 ? "Nothing that could be checked would break" : "Nothing would break";
  return {
    tone: changed || blind_spots.length > 0 ? "info" : "good",
    title: `${nothing}${changed && `, but ${changed}`}.`,
  } as const;
}

function Items({
  title,
  meaning,
  items,
  onLine,
}: {
  title: string;
  meaning: string;
  items: CheckItem[];
  onLine: OnLine;
}) {
  if (items.length === 0) return null;
  return (
    <Section title={title} className="card divided" aside={<span className="muted small">{meaning}</span>}>
      <Few most={20} name={title.toLowerCase()}>
        {items.map((item, index) => (
          <Item key={index} item={item} onLine={onLine} />
        ))}
      </Few>
    </Section>
  );
}

function Item({ item, onLine }: { item: CheckItem; onLine: OnLine }) {
  const { reason, line, query_id, sql, last_run, node } = item;
  return (
    <article className="item">
      <div className="spread">
        <h3>{asSentence(reason)}</h3>
        {line && (
          <button className="text-button line" onClick={() => onLine(line)}>
            Line {line}
          </button>
        )}
      </div>
      {node && <NodeLink id={node} />}
      {query_id && (
        <a className="sql-block clip" href={queryHref(query_id)}>
          <Sql text={sqlLine(sql ?? query_id)} />
        </a>
      )}
      <p className="muted">
        {last_run && (
          <>
            Last run <Ago time={last_run} />.{" "}
          </>
        )}
        <SendersLine item={item} />
      </p>
    </article>
  );
}
