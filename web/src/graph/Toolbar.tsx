import { Check, Landmark, ListFilter, RefreshCw } from "lucide-react";
import { useState, type KeyboardEvent } from "react";
import { api, useApi } from "../api/client";
import type { GraphNode, Results } from "../api/graph";
import { number, sentence, unique } from "../lib/format";
import { shortName } from "../lib/names";
import { kindOf, NodeIcon, TYPE_NAMES, TYPES } from "../ui/nodes";
import { SearchField } from "../ui/TextField";
import type { Loaded } from "./load";
import { filterWhole, select, toggleType, type GraphState } from "./state";

interface Props {
  state: GraphState;
  loaded?: Loaded;
  busy: boolean;
  refresh: () => void;
}

export function Toolbar({ state, loaded, busy, refresh }: Props) {
  const nodes = [...(loaded?.nodes.values() ?? [])].filter((node) => node.type !== "column");
  const byType = Map.groupBy(nodes, (node) => node.type);
  const tags = unique([...nodes.flatMap((node) => node.tags), ...(state.tag ? [state.tag] : [])]).sort();
  return (
    <div className="toolbar">
      <Finder />
      <select aria-label="Tag" value={state.tag ?? ""} onChange={(event) => filterWhole({ tag: event.target.value })}>
        <option value="">Any tag</option>
        {tags.map((tag) => (
          <option key={tag} value={tag}>
            {tag}
          </option>
        ))}
      </select>
      <button
        className="button"
        aria-pressed={!!state.authority}
        onClick={() => filterWhole({ authority: state.authority ? null : "authoritative" })}
      >
        {state.authority ? <Check /> : <Landmark />}
        Systems of record only
      </button>
      <button className="button" popoverTarget="types">
        <ListFilter />
        Types
        <Hidden names={TYPE_NAMES.filter((type) => byType.has(type) && state.hide.includes(type))} />
      </button>
      <div id="types" className="card menu" popover="auto" role="group" aria-label="Types to show">
        {TYPE_NAMES.filter((type) => type !== "column").map((type) => (
          <label key={type} className="check">
            <input type="checkbox" checked={!state.hide.includes(type)} onChange={() => toggleType(state, type)} />
            <NodeIcon id={`${type}:`} />
            {sentence(TYPES[type].plural)}
            <span className="figure">{number(byType.get(type)?.length ?? 0)}</span>
          </label>
        ))}
      </div>
      <button className="icon-button" aria-label="Refresh" title="Refresh" onClick={refresh}>
        <RefreshCw className={busy ? "spin" : undefined} />
      </button>
    </div>
  );
}

function Hidden({ names: [first, ...rest] }: { names: (keyof typeof TYPES)[] }) {
  return first && <span className="muted">{rest.length > 0 ? rest.length + 1 : TYPES[first].plural} hidden</span>;
}

/** Searches the catalog, so it also finds columns, and nodes that are not drawn. */
function Finder() {
  const [q, setQ] = useState("");
  const [open, setOpen] = useState(false);
  const [at, setAt] = useState(0);
  const { data, error } = useApi<Results<GraphNode>>(q ? api("catalog", { q, limit: 10 }) : null);
  const results = data?.results ?? [];
  const listed = open && q !== "";

  function choose(node?: GraphNode) {
    if (!node) return;
    select(node.id);
    setOpen(false);
  }

  function onKeyDown({ key }: KeyboardEvent) {
    setOpen(key !== "Escape");
    if (key === "ArrowDown") setAt(Math.min(at + 1, results.length - 1));
    else if (key === "ArrowUp") setAt(Math.max(at - 1, 0));
    else if (key === "Enter" && listed) choose(results[at]);
  }

  return (
    <div className="finder" onKeyDown={onKeyDown} onFocus={() => setOpen(true)} onBlur={() => setOpen(false)}>
      <SearchField
        label="Find a table, column or question"
        role="combobox"
        aria-expanded={listed}
        aria-controls="found"
        aria-activedescendant={listed && results[at] ? `found-${at}` : undefined}
        value={q}
        onChange={(text) => (setQ(text), setAt(0))}
      />
      {listed && (
        <div id="found" className="card menu" role="listbox" onMouseDown={(event) => event.preventDefault()}>
          {results.map((node, index) => (
            <div
              key={node.id}
              id={`found-${index}`}
              role="option"
              aria-selected={index === at}
              onClick={() => choose(node)}
            >
              <NodeIcon id={node.id} kind={node.kind} />
              <span className="clip">{shortName(node.id)}</span>
              <span className="figure">{kindOf(node)}</span>
            </div>
          ))}
          {results.length === 0 && (
            <p className="muted">{error?.message ?? (data ? "Nothing matches." : "Searching…")}</p>
          )}
        </div>
      )}
    </div>
  );
}
