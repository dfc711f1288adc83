import type { Verdict } from "../api/graph";
import { VerdictBadge, VERDICTS } from "../ui/badges";
import type { Scene } from "./scene";

export function Legend({ scene: { loaded, cards, edges, columnEdges } }: { scene: Scene }) {
  const drawn = [...edges, ...columnEdges];
  return (
    <div className="legend" role="group" aria-label="Legend">
      {Object.keys(VERDICTS).map((verdict) => (
        <VerdictBadge key={verdict} verdict={verdict as Verdict} />
      ))}
      <span className="key wide">More rows</span>
      <span className="key unrun">No run</span>
      {drawn.some((edge) => edge.inferred) && (
        <span className="key inferred" title="Known from a function, trigger or the like. A branch may skip it.">
          Inferred
        </span>
      )}
      {loaded.trace && <span className="key indirect">Indirect</span>}
      {(loaded.state.past || cards.some(({ node }) => node.historical)) && <span className="key old">Historical</span>}
    </div>
  );
}
