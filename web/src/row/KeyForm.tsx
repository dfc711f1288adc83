import type { SyntheticEvent } from "react";
import type { Key, StampedTable } from "../api/provenance";
import { datasetId, qualifier, tableName } from "../lib/names";
import { href, update } from "../lib/route";
import { NodeTile } from "../ui/nodes";
import { Ago } from "../ui/parts";
import { rowHref } from "./keys";

interface Props {
  table: StampedTable;
  typed: Key;
  /** Notes the key in the present address first, so that Back finds the form as it was left. */
  remembers?: boolean;
}

export function KeyForm({ table: { dataset, key_columns, stamped_since, keeps_values }, typed, remembers }: Props) {
  function submit(event: SyntheticEvent<HTMLFormElement>) {
    event.preventDefault();
    const values = new FormData(event.currentTarget).getAll("key") as string[];
    const key = Object.fromEntries(key_columns.map((column, index) => [column, values[index]!]));
    if (remembers) update({ dataset, typed: JSON.stringify(key) });
    location.hash = rowHref(dataset, key);
  }

  return (
    <form className="card lookup" aria-label={tableName(dataset)} onSubmit={submit}>
      <NodeTile node={{ id: datasetId(dataset) }} />
      <div>
        <h2>{tableName(dataset)}</h2>
        <p className="muted small">
          In {qualifier(dataset)} · stamped <Ago time={stamped_since} /> {keeps_values && "· keeps values "}·{" "}
          <a href={href("activity", { table: dataset, kind: "write" })}>recent writes</a>
        </p>
      </div>
      {key_columns.map((column) => {
        const value = Object.hasOwn(typed, column) ? String(typed[column]) : "";
        return (
          <input
            key={`${column}=${value}`}
            name="key"
            aria-label={column}
            placeholder={column}
            defaultValue={value}
            autoComplete="off"
            required
          />
        );
      })}
      <button className="button">Look up</button>
    </form>
  );
}
