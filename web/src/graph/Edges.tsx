import { memo } from "react";
import type { GraphEdge } from "../api/graph";
import { classes, count, moment, unique } from "../lib/format";
import { cardOf, typeOf } from "../lib/names";
import type { Curve, Drawing } from "./drawing";
import type { Scene } from "./scene";

const LONGEST_STEP = 11; // as much as fits in the margin before a dataset

/** In the order in which they are painted. */
const LOOKS = ["faded", "plain", "indirect", "lit"] as const;
type Look = (typeof LOOKS)[number];

/** All edges in one picture, which a browser moves far faster than one for each. */
export const Edges = memo(function Edges({ drawing: { curves, scene } }: { drawing: Drawing }) {
  const byLook = Map.groupBy(curves, (curve) => lookOf(curve, scene));
  const steps = Map.groupBy(byLook.get("lit")?.filter(({ edge }) => edge.transformation) ?? [], ({ edge }) => edge.to);
  return (
    <svg className="edges" aria-hidden>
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
      {LOOKS.map((look) => byLook.get(look)?.map((curve) => <Line key={curve.key} curve={curve} look={look} />))}
      {[...steps].map(([column, arriving]) => (
        <Steps key={column} curves={arriving} />
      ))}
    </svg>
  );
});

function lookOf({ key, edge, ofColumn }: Curve, { lit, loaded }: Scene): Look {
  if (!lit) return "plain";
  const betweenLit = lit.has(cardOf(edge.from)) && lit.has(cardOf(edge.to));
  if (!loaded.trace) return lit.has(key) ? "lit" : ofColumn && betweenLit ? "plain" : "faded";
  // A column is traced: its own edges tell the story, and a dataset's only where no value arrives.
  if (!ofColumn) return betweenLit && loaded.nodes.get(edge.to)?.indirect ? "indirect" : "faded";
  if (!lit.has(key)) return "faded";
  return edge.indirect || typeOf(edge.to) === "derivation" ? "indirect" : "lit";
}

/** The transformations of the edges that end at one column. */
function Steps({ curves }: { curves: Curve[] }) {
  const { x, y } = curves[0]!.end;
  return (
    <text x={x - 6} y={y - 6}>
      {shortened(unique(curves.map(({ edge }) => edge.transformation)).join(", "))}
    </text>
  );
}

function Line({ curve: { edge, path, ofColumn }, look }: { curve: Curve; look: Look }) {
  const { runs, rows, failures, definition_only } = edge.evidence;
  const evidence = [count(runs, "run"), count(rows, "row"), failures > 0 && count(failures, "failure")];
  const ended = edge.until ? `Ended ${moment(edge.until)}` : "Historical";
  const marks = [edge.historical && ended, edge.inferred && "Inferred", edge.partition && "Child and parent"];
  const meaning = [
    ...marks,
    edge.expression ?? edge.transformation,
    ...(definition_only ? ["Known from a definition only"] : evidence),
  ];
  return (
    <path
      d={path}
      className={classes(look, runs === 0 && "unrun", edge.inferred && "inferred", edge.historical && "historical")}
      strokeWidth={ofColumn ? 1.5 : widthOf(edge)}
    >
      <title>{meaning.filter(Boolean).join(" · ")}</title>
    </path>
  );
}

const widthOf = ({ evidence }: GraphEdge) => Math.min(1.1 + 0.6 * Math.log10(1 + evidence.rows), 6);
const shortened = (text: string) => (text.length > LONGEST_STEP ? `${text.slice(0, LONGEST_STEP - 1)}…` : text);
