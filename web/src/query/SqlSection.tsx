import { useMemo, useState } from "react";
import { formatDialect, postgresql, trino } from "sql-formatter";
import type { Summary } from "../api/records";
import { CopyButton, Section } from "../ui/parts";
import { Sql, withoutLabels } from "../ui/Sql";

const WIDEST_LINE = 140;
const LONGEST_FORMATTED = 20_000;

export function SqlSection({ query: { sql, dialect } }: Pick<Summary, "query">) {
  const [asSent, setAsSent] = useState(false);
  const tidy = useMemo(() => tidied(withoutLabels(sql), dialect), [sql, dialect]);
  const tools = (
    <span className="tools">
      {tidy !== sql && (
        <label className="check">
          <input type="checkbox" checked={asSent} onChange={(event) => setAsSent(event.target.checked)} />
          As sent
        </label>
      )}
      <CopyButton text={asSent ? sql : tidy} what="the SQL" />
    </span>
  );
  return (
    <Section title="SQL" aside={tools}>
      <pre className="sql-block" tabIndex={0}>
        <Sql text={asSent ? sql : tidy} />
      </pre>
    </Section>
  );
}

/** An author's own layout is kept. Only SQL that came as long lines is laid out. */
function tidied(sql: string, dialect: string): string {
  if (sql.length > LONGEST_FORMATTED || sql.split("\n").every((line) => line.length <= WIDEST_LINE)) return sql;
  try {
    return formatDialect(sql, { dialect: dialect === "trino" ? trino : postgresql, expressionWidth: 80 });
  } catch {
    return sql;
  }
}
