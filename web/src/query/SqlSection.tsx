import { useMemo } from "react";
import type { QueryText } from "../api/records";
import { number } from "../lib/format";
import { update } from "../lib/route";
import { CopyButton, Section } from "../ui/parts";
import { Sql, withoutLabels } from "../ui/Sql";
import { useTidied } from "./useTidied";

export function SqlSection({ query, asSent }: { query: QueryText; asSent: boolean }) {
  const { sql, dialect, full_length } = query;
  const tidy = useTidied({ sql: useMemo(() => withoutLabels(sql), [sql]), dialect });
  const tools = (
    <span className="tools">
      {tidy !== sql && (
        <label className="check">
          <input
            type="checkbox"
            checked={asSent}
            onChange={(event) => update({ as_sent: event.target.checked ? 1 : null })}
          />
          As sent
        </label>
      )}
      <CopyButton text={asSent ? sql : tidy} what={full_length ? "the start of the SQL" : "the SQL"} />
    </span>
  );
  return (
    <Section title="SQL" aside={tools}>
      {full_length && (
        <p className="muted small">
          Only the start of this statement is kept. It had {number(full_length)} characters, and its lineage comes from
          all of them.
        </p>
      )}
      <pre className="sql-block" tabIndex={0}>
        <Sql text={asSent ? sql : tidy} />
      </pre>
    </Section>
  );
}
