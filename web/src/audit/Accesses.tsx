import { useRef } from "react";
import type { Access } from "../api/records";
import { moment, number } from "../lib/format";
import { tableName } from "../lib/names";
import { changed, queryHref } from "../lib/route";
import { Pipeline, STATUSES } from "../ui/badges";
import { NodeLink } from "../ui/nodes";
import { Section } from "../ui/parts";
import { HOWS } from "./load";

const PAGE = 50;

export function Accesses({ accesses, page: asked, isCut }: { accesses: Access[]; page: number; isCut: boolean }) {
  const pages = Math.ceil(accesses.length / PAGE);
  const page = Math.min(Math.max(Math.floor(asked) || 1, 1), pages);
  const [first, end] = [(page - 1) * PAGE, Math.min(page * PAGE, accesses.length)];
  const position = `${number(first + 1)} to ${number(end)} of ${isCut ? "at least " : ""}${number(accesses.length)}`;
  const table = useRef<HTMLTableElement>(null);
  const link = (to: number, text: string) => (
    <a className="button" href={changed({ page: to })} onClick={() => table.current?.parentElement?.scrollIntoView()}>
      {text}
    </a>
  );
  return (
    <Section title="Accesses" aside={<span className="muted small">{position}, newest first</span>}>
      <table className="table accesses" ref={table}>
        <thead>
          <tr>
            <th>When</th>
            <th>Who</th>
            <th>Question</th>
            <th>How</th>
            <th>Column</th>
            <th className="figure">Rows</th>
          </tr>
        </thead>
        <tbody>
          {accesses.slice(first, end).map((access, index) => (
            <AccessRow key={first + index} access={access} />
          ))}
        </tbody>
      </table>
      <nav className="pager" aria-label="Pages of accesses">
        {page > 1 && link(page - 1, "Newer")}
        {page < pages && link(page + 1, "Older")}
      </nav>
    </Section>
  );
}

function AccessRow({ access }: { access: Access }) {
  const { query_id, user, role, user_id, consumer, how, status, column, through, rows } = access;
  return (
    <tr>
      <td className="unbroken">
        <a href={queryHref(query_id)}>{moment(access.timestamp)}</a>
      </td>
      <td>
        {user_id && <strong>{user_id} </strong>}
        <span className="muted">
          login {user}
          {role && role !== user && ` as ${role}`}
        </span>
        <div>
          <Pipeline agents={access.agent_pipeline} />
        </div>
      </td>
      <td>
        {access.user_question ? (
          <span className="clamp">{access.user_question}</span>
        ) : (
          consumer && <NodeLink id={consumer} />
        )}
      </td>
      <td className="unbroken" title={HOWS[how].meaning}>
        <span className={`swatch ${how}`} /> {HOWS[how].label}
        {status !== "ok" && <div className={`status ${status}`}>{STATUSES[status].label}</div>}
        {access.inferred && (
          <div className="muted" title="Only a definition, such as a trigger’s, says that the values got there.">
            Inferred
          </div>
        )}
      </td>
      <td>
        <span title={column ?? undefined}>{shortened(column)}</span>
        {through.length > 0 && (
          <div className="muted" title={through.join("\n")}>
            through {through.map(shortened).join(" → ")}
          </div>
        )}
      </td>
      <td className="figure rows">{rows !== null && number(rows)}</td>
    </tr>
  );
}

/** `schema.table.column`, or `schema.table` where a tagged table was only counted. */
function shortened(name: string | null): string {
  return name === null ? "a table that this token may not see" : tableName(name);
}
