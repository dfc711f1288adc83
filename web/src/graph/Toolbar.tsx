import { Check, History, Landmark, ListFilter, RefreshCw } from "lucide-react";
import type { GraphNode, NodeType } from "../api/graph";
import { number, sentence, unique } from "../lib/format";
import { go } from "../lib/route";
import { NodeIcon, TYPE_NAMES, TYPES } from "../ui/nodes";
import { Ago } from "../ui/parts";
import { CONDITION_NAMES, CONDITIONS } from "./conditions";
import { Finder } from "./Finder";
import type { Loaded } from "./load";
import { tagMarksOf } from "./marks";
import { focusPanel } from "./panel/Panel";
import { filterWhole, toggleType, type GraphState } from "./state";

interface Props {
  state: GraphState;
  loaded?: Loaded;
  busy: boolean;
  since: number;
  refresh: () => void;
}

export function Toolbar({ state, loaded, busy, since, refresh }: Props) {
  const nodes = [...(loaded?.nodes.values() ?? [])].filter((node) => node.type !== "column");
  return (
    <div className="toolbar">
      <Finder />
      {state.node && (
        <button className="button primary to-panel" onClick={focusPanel}>
          Go to the selected node
        </button>
      )}
      <div className="graph-filters">
        <Filters state={state} nodes={nodes} />
        <Types state={state} nodes={nodes} />
      </div>
      <span className="loaded muted small">
        <span>
          Loaded <Ago time={new Date(since).toISOString()} />
        </span>
        <button className="icon-button" aria-label="Refresh" title="Refresh" onClick={refresh}>
          <RefreshCw className={busy ? "spin" : undefined} />
        </button>
      </span>
    </div>
  );
}

function Filters({ state, nodes }: { state: GraphState; nodes: GraphNode[] }) {
  const tags = unique([...nodes.flatMap(tagMarksOf).map(({ text }) => text), ...(state.tag ? [state.tag] : [])]);
  return (
    <>
      <select aria-label="Tag" value={state.tag ?? ""} onChange={({ target }) => filterWhole({ tag: target.value })}>
        <option value="">Any tag</option>
        {tags.sort().map((tag) => (
          <option key={tag} value={tag}>
            {tag}
          </option>
        ))}
      </select>
      <select
        aria-label="State"
        value={state.only ?? ""}
        onChange={({ target }) => filterWhole({ only: target.value })}
      >
        <option value="">Any state</option>
        {CONDITION_NAMES.map((name) => (
          <option key={name} value={name}>
            {CONDITIONS[name].filter}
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
      <button
        className="button"
        aria-pressed={state.past}
        title="Also draw what has been dropped or replaced"
        onClick={() => go({ past: !state.past || null })}
      >
        {state.past ? <Check /> : <History />}
        Show the past
      </button>
    </>
  );
}

function Types({ state, nodes }: { state: GraphState; nodes: GraphNode[] }) {
  const byType = Map.groupBy(nodes, (node) => node.type);
  const live = (type: NodeType) => byType.get(type)?.filter((node) => !node.dropped).length ?? 0;
  return (
    <>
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
            <span className="figure">{number(live(type))}</span>
          </label>
        ))}
      </div>
    </>
  );
}

function Hidden({ names: [first, ...rest] }: { names: NodeType[] }) {
  return first && <span className="muted">{rest.length > 0 ? rest.length + 1 : TYPES[first].plural} hidden</span>;
}
