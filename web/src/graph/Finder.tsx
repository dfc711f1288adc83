import { useEffect, useState, type FormEvent, type KeyboardEvent } from "react";
import { api, useApi } from "../api/client";
import type { GraphNode, Results } from "../api/graph";
import { distinctNames, nameOf } from "../lib/names";
import { href, update, useRoute } from "../lib/route";
import { kindOf, NodeIcon } from "../ui/nodes";
import { SearchField } from "../ui/TextField";
import { select } from "./state";

const LISTED = 10;
const FETCHED = 60; // The types share a reply's limit, and one of them is not listed here.

/** Searches the catalog, so it also finds columns, and nodes that are not drawn. */
export function Finder() {
  const q = useRoute().params.get("find") ?? "";
  const [typed, setTyped] = useState(q); // at once, while `q` waits for a pause
  const [open, setOpen] = useState(false);
  const [at, setAt] = useState(0);
  const [entered, setEntered] = useState(false);
  const { data, error } = useApi<Results<GraphNode>>(q ? api("catalog", { q, limit: FETCHED }) : null);
  const reply = typed === q ? data : undefined;
  const found = ranked(reply?.results ?? [], q);
  const results = found.slice(0, LISTED);
  const more = found.length > LISTED || !!reply?.truncated;
  const options = results.length + Number(more);
  const listed = open && typed !== "";

  useEffect(() => setTyped(q), [q]); // Back brings an earlier text.

  function choose(index: number) {
    if (index >= options) return;
    setOpen(false);
    if (results[index]) select(results[index].id);
    else location.hash = href("catalog", { q });
  }

  // Enter chooses among the matches of what is in the box, which may still be on their way.
  useEffect(() => {
    if (!entered || !reply) return;
    setEntered(false);
    choose(at);
  }, [entered, reply]);

  function onInput(event: FormEvent) {
    setTyped((event.target as HTMLInputElement).value.trim());
    setEntered(false);
    setOpen(true);
    setAt(0);
  }

  function onKeyDown({ key }: KeyboardEvent) {
    if (key === "ArrowDown") setAt(Math.max(Math.min(at + 1, options - 1), 0));
    if (key === "ArrowUp") setAt(Math.max(at - 1, 0));
    if (key === "Enter" || key === "Escape") setEntered(key === "Enter" && typed !== "");
    if (["ArrowDown", "ArrowUp", "Enter", "Escape"].includes(key)) setOpen(key !== "Escape");
  }

  const name = distinctNames(results.map(({ id }) => id));
  const option = (index: number) => ({
    id: `found-${index}`,
    role: "option",
    "aria-selected": index === at,
    onClick: () => choose(index),
  });
  return (
    <div className="finder" {...{ onInput, onKeyDown }} onFocus={() => setOpen(true)} onBlur={() => setOpen(false)}>
      <SearchField
        label="Find a table, column or question"
        role="combobox"
        aria-expanded={listed}
        aria-controls="found"
        aria-activedescendant={listed && at < options ? `found-${at}` : undefined}
        value={q}
        onChange={(find) => update({ find })}
      />
      {listed && (
        <div id="found" className="card menu" role="listbox" onMouseDown={(event) => event.preventDefault()}>
          {results.map((node, index) => (
            <div key={node.id} {...option(index)} title={node.name}>
              <NodeIcon id={node.id} kind={node.kind} />
              <span className={node.dropped ? "clip dropped" : "clip"}>{name(node.id)}</span>
              <span className="figure">{node.dropped ? `dropped ${kindOf(node)}` : kindOf(node)}</span>
            </div>
          ))}
          {more && (
            <div {...option(results.length)} className="onward">
              More match. See them all in the catalog
            </div>
          )}
          {options === 0 && <p className="muted">{error?.message ?? (reply ? "Nothing matches." : "Searching…")}</p>}
        </div>
      )}
    </div>
  );
}

/** What was typed in full comes first, and what is dropped comes last. A derivation's name is only a hash. */
function ranked(nodes: GraphNode[], q: string): GraphNode[] {
  const isExact = ({ id }: GraphNode) => `.${nameOf(id)}`.toLowerCase().endsWith(`.${q.toLowerCase()}`);
  const rank = (node: GraphNode) => 2 * Number(!isExact(node)) + Number(!!node.dropped);
  return nodes.filter(({ type }) => type !== "derivation").sort((a, b) => rank(a) - rank(b));
}
