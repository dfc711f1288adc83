import type { Answer, AnswerSource } from "../api/records";
import { moment, versionText } from "../lib/format";
import { datasetId } from "../lib/names";
import { queryHref } from "../lib/route";
import { NodeLink } from "../ui/nodes";
import { Few, Section } from "../ui/parts";

export function Sources({ answer: { sources, coverage } }: { answer: Answer }) {
  return (
    <Section title="Sources" className="card divided">
      {sources.length === 0 && (
        <p className="muted">
          {coverage === "complete" ? "No statement that succeeded read a table." : "No source is known."}
        </p>
      )}
      <Few name="sources">
        {sources.map((source) => (
          <Source key={source.dataset} source={source} />
        ))}
      </Few>
    </Section>
  );
}

function Source({ source: { dataset, columns, versions, freshness } }: { source: AnswerSource }) {
  const { state, last_write, query_id, written_since, outdated } = freshness;
  return (
    <div className="item">
      <span className="spread">
        <NodeLink id={datasetId(dataset)} />
        <span className="figure clip">{versions.map(versionText).join(", ")}</span>
      </span>
      <code className="muted">{columns.join(", ") || "its rows only"}</code>
      {last_write ? (
        <p>
          <span className={`status ${state}`}>{state === "stale" ? "Stale" : "Fresh"} when read</span>
          <span className="muted">, written </span>
          {query_id ? (
            <a className="time" href={queryHref(query_id)}>
              {moment(last_write)}
            </a>
          ) : (
            moment(last_write)
          )}
        </p>
      ) : (
        <p className="muted">Its freshness is not known, since no write had been seen.</p>
      )}
      {written_since && <p className="doubt">It has been written since, so the answer may differ now.</p>}
      {outdated && <p className="doubt">It is outdated: something upstream was written after it was.</p>}
    </div>
  );
}
