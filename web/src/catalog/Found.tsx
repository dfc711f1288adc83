import { SearchX } from "lucide-react";
import { api, useApi } from "../api/client";
import type { GraphNode, Hits, Results } from "../api/graph";
import { distinctNames, datasetId } from "../lib/names";
import { href, update } from "../lib/route";
import { Pending } from "../ui/Caveats";
import { Empty, Failure, Loading, Notice } from "../ui/States";
import { lengthIn, More, type Length } from "./More";
import { HitCard, NodeRow } from "./results";

const NODES: Length = { parameter: "limit", first: 100, most: 1000 };
const HITS: Length = { parameter: "hits", first: 4, most: 100 };

export function Found({ q, type, params }: { q: string; type: string; params: URLSearchParams }) {
  const asking = q !== "" && ["", "dataset"].includes(type);
  const [limit, mostHits, ai] = [lengthIn(params, NODES), lengthIn(params, HITS), params.get("ai") === "true"];
  const keep = { keepPreviousData: true };
  const named = useApi<Results<GraphNode>>(api("catalog", { q, type, limit }), keep);
  const ranked = useApi<Hits>(asking ? api("catalog/find", { query: q, limit: mostHits, ai }) : null, keep);
  const error = named.error ?? ranked.error;
  if (error) {
    return (
      <Failure error={error}>
        <a href={href("catalog")}>Clear the search</a>
      </Failure>
    );
  }

  // A derivation matches whatever its dataset does, and its own name is only a hash.
  const nodes = named.data?.results.filter((node) => type !== "" || node.type !== "derivation") ?? [];
  const hits = asking ? ranked.data : undefined;
  const busy = named.isLoading || ranked.isLoading;
  return (
    <div className="stack found" aria-busy={busy}>
      <div className="spread">
        {asking && (
          <label className="check">
            <input type="checkbox" checked={ai} onChange={() => update({ ai: !ai || null })} />
            Rank by meaning too
          </label>
        )}
        {busy && <Loading>{ai && asking ? "Searching… The model may take a while to load." : "Searching…"}</Loading>}
      </div>
      <Pending statements={named.data?.pending ?? 0} />
      {hits?.note && (
        <Notice tone="warn" title="These are ranked by words alone.">
          {hits.note}
        </Notice>
      )}
      {hits && hits.results.length > 0 && <Ranked hits={hits} limit={mostHits} />}
      {nodes.length > 0 && (
        <section className="stack" aria-label="Matches">
          {q && <h2>Names, descriptions and tags that match</h2>}
          <ul className="card matches">
            {nodes
              .sort((a, b) => Number(!!a.dropped) - Number(!!b.dropped))
              .map((node) => (
                <NodeRow key={node.id} node={node} />
              ))}
          </ul>
          {named.data?.truncated && (
            <More length={NODES} now={limit}>
              Type more, or choose a type, to reach them.
            </More>
          )}
        </section>
      )}
      {!busy && nodes.length === 0 && !hits?.results.length && <Nothing searched={!!(q || type)} />}
    </div>
  );
}

function Ranked({ hits: { results, truncated }, limit }: { hits: Hits; limit: number }) {
  const name = distinctNames(results.map(({ dataset }) => datasetId(dataset)));
  return (
    <section className="stack" aria-label="Data that may answer this">
      <h2>Data that may answer this</h2>
      <div className="hits">
        {results.map((hit) => (
          <HitCard key={hit.dataset} hit={hit} name={name(datasetId(hit.dataset))} />
        ))}
      </div>
      {truncated && (
        <More length={HITS} now={limit}>
          Ask in other words to reach them.
        </More>
      )}
    </section>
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
