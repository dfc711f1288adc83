import type { Verdict } from "../api/graph";
import { VerdictBadge, VERDICTS } from "../ui/badges";

export function Legend({ tracing }: { tracing: boolean }) {
  return (
    <div className="legend" role="group" aria-label="Legend">
      {Object.keys(VERDICTS).map((verdict) => (
        <VerdictBadge key={verdict} verdict={verdict as Verdict} />
      ))}
      <span className="key wide">More rows</span>
      <span className="key unrun">No run</span>
      {tracing && <span className="key indirect">Indirect</span>}
      <span className="key old">Historical</span>
    </div>
  );
}
