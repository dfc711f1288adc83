import type { Consumer, ParentVersion, QueryRecord } from "../api/records";
import { duration, moment, number, sentence, unique, versionText, words } from "../lib/format";
import { datasetId, nameOf, tableName } from "../lib/names";
import { hasFailed, leftNothing } from "../lib/outcomes";
import { href, queryHref } from "../lib/route";
import { NodeLink } from "../ui/nodes";
import { Ago, Facts, Few, Identifier, Section } from "../ui/parts";

export function Details({ record }: { record: QueryRecord }) {
  const { query_id, session_id, trace_id, duration_ms, rows, source, consumer } = record;
  const notes = Object.entries(record.labels).filter(([name]) => name.startsWith("note."));
  return (
    <Section title="Details">
      <Facts>
        {{
          Started: moment(record.timestamp),
          Took: duration_ms !== null && duration(duration_ms),
          Rows: rows !== null && number(rows),
          Error: record.error_code && <code>{errorText(record)}</code>,
          Transaction: sentence(words(record.transaction)),
          Database: [record.upstream, record.database].filter(Boolean).join(" / "),
          Login: record.user,
          Role: record.role,
          Person: record.user_id,
          Tenant: record.tenant_id,
          Session: session_id && (
            <a className="clamp" href={href("activity", { session_id })}>
              {session_id}
            </a>
          ),
          Consumer: consumer && <NodeLink id={consumer} />,
          Source: source && <NodeLink id={`source:${source}`} />,
          "Query id": <Identifier text={query_id} what="the query id" />,
          "Trace id": trace_id && (
            <Identifier text={trace_id} what="the trace id" to={href("activity", { trace_id })} />
          ),
          "Time zone": record.settings.TimeZone,
          "Search path": record.settings.search_path,
          "From the trace": record.labels_from_trace.map(words).join(", "),
          Note: record.note,
          ...Object.fromEntries(notes.map(([name, note]) => [name.replace("note.", "Note on "), note])),
        }}
      </Facts>
    </Section>
  );
}

/** PostgreSQL's code is a number, which its name explains. Trino's is the name. */
function errorText({ error_code, error_name }: QueryRecord): string | null {
  return error_name && error_name !== error_code?.toLowerCase() ? `${error_code} ${error_name}` : error_code;
}

export const pinText = (pin: ParentVersion) => versionText(pin.version) + (pin.concurrent ? " or later" : "");

export function PinLine({ dataset, text }: { dataset: string; text: string }) {
  return (
    <span className="spread">
      <NodeLink id={datasetId(dataset)} />
      <span className="figure">{text}</span>
    </span>
  );
}

export function Versions({ record }: { record: QueryRecord }) {
  const { writes, parents, source_lineage } = record;
  const range = (first: number, last: number) => (first === last ? versionText(first) : `v${first} to v${last}`);
  const read = parents.map((pin) => ({ dataset: pin.dataset, text: pinText(pin) }));
  const raw = source_lineage.map(({ dataset, first, last }) => ({ dataset, text: range(first, last) }));
  const parts = {
    Wrote: writes.flatMap(({ dataset, version }) => (version ? { dataset, text: versionText(version) } : [])),
    [hasFailed(record) ? "Tried to read" : "Read"]: read,
    "Raw data behind it": JSON.stringify(raw) === JSON.stringify(read) ? [] : raw,
  };
  const present = Object.entries(parts).filter(([, lines]) => lines.length > 0);
  if (present.length === 0) return null;
  return (
    <Section title="Pinned versions">
      {present.map(([name, lines]) => (
        <div key={name}>
          <h3 className="label">{name}</h3>
          <Few>
            {lines.map((line, index) => (
              <PinLine key={index} {...line} />
            ))}
          </Few>
        </div>
      ))}
    </Section>
  );
}

export function Consumers({ record }: { record: QueryRecord }) {
  if (record.kind !== "write" || (leftNothing(record) && record.downstream_consumers.length === 0)) return null;
  return (
    <Section title="Read later by">
      {record.downstream_consumers.length === 0 && <p className="muted">{noReaders(record)}</p>}
      <Few>
        {record.downstream_consumers.map((later) => (
          <a key={later.query_id} className="entry" href={queryHref(later.query_id)}>
            <span className="clamp">{titleOf(later)}</span>
            <span className="muted small">
              {later.target ? `Wrote ${later.target.table}` : "Read"} · <Ago time={later.timestamp} />
            </span>
          </a>
        ))}
      </Few>
      {record.downstream_consumers_truncated && (
        <p className="muted small">
          Only the newest are listed. See all later use of{" "}
          {unique(record.writes.map((write) => write.dataset)).map((table) => (
            <a key={table} href={href("activity", { table, since: record.timestamp })}>
              {tableName(table)}{" "}
            </a>
          ))}
        </p>
      )}
    </Section>
  );
}

function noReaders({ transaction, writes, coverage }: QueryRecord): string {
  if (transaction === "open") return "Others can read what this wrote once it is committed.";
  if (transaction === "unknown" || (writes.length === 0 && coverage !== "complete"))
    return "Its readers are not known.";
  return "No recorded statement has read what this wrote.";
}

export function OtherExecutions({ ids = [] }: { ids?: string[] }) {
  if (ids.length === 0) return null;
  return (
    <Section title="Others with this label">
      <Few>
        {ids.map((id) => (
          <a key={id} href={queryHref(id)}>
            <code>{id}</code>
          </a>
        ))}
      </Few>
    </Section>
  );
}

export function titleOf({ user_question, consumer }: Consumer): string {
  return user_question ?? (consumer ? nameOf(consumer) : "Statement without a question");
}
