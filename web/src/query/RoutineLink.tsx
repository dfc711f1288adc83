import { api, useApi } from "../api/client";
import type { GraphNode, Results } from "../api/graph";
import type { QueryRecord } from "../api/records";
import { dotted } from "../lib/names";
import { href, nodeHref } from "../lib/route";

/**
 * A record names a routine without its argument types, and its node has them. So the link leads to the graph where the
 * name has one node, and to the catalog's list where it has several: `total(int)` and `total(text)`.
 */
export function RoutineLink({ name, record: { upstream, database } }: { name: string; record: QueryRecord }) {
  const search = { type: "routine", q: `${name}(` };
  const { data } = useApi<Results<GraphNode>>(api("catalog", search));
  const start = `routine:${dotted(upstream, database ?? "")}.${name}(`;
  const [first, ...others] = data?.results.filter(({ id }) => id.startsWith(start)) ?? [];
  if (!first) return <strong>{name}</strong>;
  const isOnly = others.length === 0 && !data?.truncated;
  return (
    <a href={isOnly ? nodeHref(first.id) : href("catalog", search)}>
      <strong>{name}</strong>
    </a>
  );
}
