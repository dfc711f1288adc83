import { memo } from "react";
import type { GraphEdge } from "../api/graph";
import { classes, count } from "../lib/format";
import type { Curve, Drawing } from "./drawing";

const widthOf = ({ evidence }: GraphEdge) => Math.min(1.25 + 0.65 * Math.log10(1 + evidence.rows), 6);

/** All edges in one picture, which a browser moves far faster than one for each. */
export const Edges = memo(function Edges({ drawing: { curves, scene } }: { drawing: Drawing }) {
  // While a column is traced, its own edges tell the story and the datasets' stay behind.
  const isLit = (curve: Curve) => !!scene.lit?.has(curve.key) && curve.ofColumn === !!scene.loaded.trace;
  const lit = curves.filter(isLit);
  const steps = new Map(lit.filter(({ edge }) => edge.transformation).map((curve) => [curve.edge.to, curve]));
  return (
    <svg className={classes("edges", scene.lit && "tracing")} aria-hidden>
      {["arrow", "arrow-lit"].map((id) => (
        <marker
          key={id}
          id={id}
          markerUnits="userSpaceOnUse"
          markerWidth={8}
          markerHeight={10}
          refX={2}
          refY={5}
          orient="auto"
        >
          <polygon points="0,1 7,5 0,9" />
        </marker>
      ))}
      {curves.map((curve) => !isLit(curve) && <Line key={curve.key} curve={curve} />)}
      {lit.map((curve) => (
        <Line key={curve.key} curve={curve} lit />
      ))}
      {[...steps.values()].map(({ key, edge, end }) => (
        <text key={key} x={end.x - 6} y={end.y - 6}>
          {edge.transformation!.slice(0, 16)}
        </text>
      ))}
    </svg>
  );
});

function Line({ curve: { edge, path, ofColumn }, lit }: { curve: Curve; lit?: boolean }) {
  const { runs, rows, failures, definition_only } = edge.evidence;
  const evidence = [count(runs, "run"), count(rows, "row"), failures > 0 && count(failures, "failure")];
  const meaning = [edge.transformation, ...(definition_only ? ["Known from a definition only"] : evidence)];
  return (
    <path
      d={path}
      className={classes(lit && "lit", ofColumn && edge.indirect ? "indirect" : runs === 0 && "unrun")}
      strokeWidth={ofColumn ? 1.5 : widthOf(edge)}
    >
      <title>{meaning.filter(Boolean).join(" · ")}</title>
    </path>
  );
}
