import "./catalog.css";
import { SearchX } from "lucide-react";
import { api, useApi } from "../api/client";
import type { GraphNode, Hit, Results } from "../api/graph";
import { sentence } from "../lib/format";
import { href, update, useTitle } from "../lib/route";
import { TYPE_NAMES, TYPES } from "../ui/nodes";
import { Empty, Failure, Loading } from "../ui/States";
import { SearchField } from "../ui/TextField";
import { HitCard, NodeRow } from "./results";

const MOST_NODES = 100;
const MOST_HITS = 4;

export function CatalogView({ params }: { params: URLSearchParams }) {
  const [q, type] = [params.get("q") ?? "", params.get("type") ?? ""];
  useTitle("Catalog");
  return (
    <div className="page narrow catalog">
      <div className="page-head">
        <div>
          <h1>Catalog</h1>
          <p className="muted">Look up a name or a tag, or ask a question to find the data that answers it.</p>
        </div>
      </div>
      <SearchField
        label="Search the catalog"
        placeholder="Search everything, or ask: what is revenue by region?"
        value={q}
        onChange={(text) => update({ q: text })}
      />
      <div className="wrap" role="group" aria-label="Type">
        <button className="toggle" aria-pressed={!type} onClick={() => update({ type: null })}>
          Everything
        </button>
        {TYPE_NAMES.map((name) => (
          <button key={name} className="toggle" aria-pressed={type === name} onClick={() => update({ type: name })}>
            {sentence(TYPES[name].plural)}
          </button>
        ))}
      </div>
      <Found q={q} type={type} />
    </div>
  );
}

function Found({ q, type }: { q: string; type: string }) {
  const asking = q !== "" && ["", "dataset"].includes(type);
  const keep = { keepPreviousData: true };
  const named = useApi<Results<GraphNode>>(api("catalog", { q, type, limit: MOST_NODES }), keep);
  const ranked = useApi<Results<Hit>>(asking ? api("catalog/find", { query: q, limit: MOST_HITS }) : null, keep);
  const error = named.error ?? ranked.error;
  if (error) {
    return (
      <Failure error={error}>
        <a href={href("catalog")}>Clear the search</a>
      </Failure>
    );
  }

  const [nodes, hits] = [named.data?.results ?? [], (asking && ranked.data?.results) || []];
  if (nodes.length + hits.length === 0) {
    return named.isLoading || ranked.isLoading ? <Loading>Searching…</Loading> : <Nothing searched={!!(q || type)} />;
  }
  return (
    <>
      {hits.length > 0 && (
        <section className="stack" aria-label="Data that may answer this">
          <h2>Data that may answer this</h2>
          <div className="hits">
            {hits.map((hit) => (
              <HitCard key={hit.dataset} hit={hit} />
            ))}
          </div>
        </section>
      )}
      {nodes.length > 0 && (
        <section className="stack" aria-label="Matches">
          {q && <h2>Names, descriptions and tags that match</h2>}
          <ul className="card matches">
            {nodes.map((node) => (
              <NodeRow key={node.id} node={node} />
            ))}
          </ul>
          {named.data?.truncated && (
            <p className="muted">These are the first {MOST_NODES}. Type more to narrow them.</p>
          )}
        </section>
      )}
    </>
  );
}

function Nothing({ searched }: { searched: boolean }) {
  if (!searched) return <Empty title="The catalog is empty">It fills as queries pass through the gateway.</Empty>;
  return (
    <Empty title="Nothing matches" icon={SearchX}>
      Try fewer or other words, or <a href={href("catalog")}>see everything</a>.
    </Empty>
  );
}
