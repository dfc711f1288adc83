import { useEffect, useState, type SyntheticEvent } from "react";
import { useSWRConfig } from "swr";
import { api, useApi } from "../api/client";
import type { GraphNode, Results } from "../api/graph";
import { unique } from "../lib/format";
import { nameOf } from "../lib/names";
import { go, update, type Values } from "../lib/route";
import { OtherFilters } from "../ui/OtherFilters";
import { Period } from "../ui/Period";
import { SearchField } from "../ui/TextField";
import { HOW_NAMES, HOWS } from "./load";

const MOST_SUGGESTIONS = 30;

type Kind = "column" | "tag";

export const FROM_THE_START: Values = { page: null, pages: null };

/** A name that is half typed would only be unknown, so the audit waits for Enter. */
export function Question({ params }: { params: URLSearchParams }) {
  const askedKind: Kind = params.get("tag") && !params.get("column") ? "tag" : "column";
  const asked = params.get(askedKind) ?? "";
  const [kind, setKind] = useState(askedKind);
  const [typed, setTyped] = useState(asked);
  useEffect(() => (setKind(askedKind), setTyped(asked)), [askedKind, asked]);
  const { mutate } = useSWRConfig();
  const filter = (values: Values) => update({ ...values, ...FROM_THE_START });

  function submit(event: SyntheticEvent<HTMLFormElement>) {
    event.preventDefault();
    const name = `${new FormData(event.currentTarget).get("name")}`.trim();
    if (kind === askedKind && name === asked) mutate((key) => Array.isArray(key) && key[0] === "audit");
    else go({ column: null, tag: null, [kind]: kind === "tag" ? name.replace(/^#/, "") : name, ...FROM_THE_START });
  }

  return (
    <form className="filters" role="search" onSubmit={submit}>
      <select aria-label="What to audit" value={kind} onChange={(event) => setKind(event.target.value as Kind)}>
        <option value="column">Column</option>
        <option value="tag">Tag</option>
      </select>
      <SearchField
        label={`Name of the ${kind}`}
        name="name"
        list="audited"
        required
        value={typed}
        onChange={setTyped}
      />
      <Suggestions kind={kind} typed={typed} />
      <button className="button primary">Audit</button>
      <Period params={params} onChange={filter} />
      <How how={params.get("how") ?? ""} onChange={(how) => filter({ how })} />
      <OtherFilters params={params} controlled={[askedKind]} />
    </form>
  );
}

function How({ how, onChange }: { how: string; onChange: (how: string) => void }) {
  const choices = new Map([
    ["", "Any access"],
    ["returned,copied", "Returned or copied"],
    ...HOW_NAMES.map((name) => [name, HOWS[name].label] as const),
  ]);
  return (
    <select aria-label="Access" value={how} onChange={(event) => onChange(event.target.value)}>
      {unique([...choices.keys(), how]).map((value) => (
        <option key={value} value={value}>
          {choices.get(value) ?? value}
        </option>
      ))}
    </select>
  );
}

function Suggestions({ kind, typed }: { kind: Kind; typed: string }) {
  const search = { q: typed, type: kind === "column" ? "column" : null, limit: MOST_SUGGESTIONS };
  const nodes = useApi<Results<GraphNode>>(typed ? api("catalog", search) : null).data?.results ?? [];
  const names = nodes.flatMap((node) => (kind === "column" ? nameOf(node.id) : node.tags));
  return (
    <datalist id="audited">
      {unique(names).map((name) => (
        <option key={name} value={name} />
      ))}
    </datalist>
  );
}
