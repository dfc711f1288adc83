// What a reply says of its own limits. Every view that shows a list shows these with it.

import { asSentence, count } from "../lib/format";
import { queryHref } from "../lib/route";
import { NodeLink } from "./nodes";
import { Few } from "./parts";
import { Notice } from "./States";

export interface BlindSpot {
  code: string;
  detail: string;
  query_id?: string | null;
  node?: string | null;
  line?: number | null;
}

export interface Caveated {
  pending?: number;
  warnings?: string[];
  blind_spots?: BlindSpot[];
  blind_spots_truncated?: boolean;
}

/** Nothing, for a reply that has no warnings, pending statements or blind spots. */
export function Caveats({ of }: { of: Caveated | undefined }) {
  if (!of) return null;
  return (
    <>
      {of.warnings?.map((warning) => (
        <Notice key={warning} tone="warn">
          {warning}
        </Notice>
      ))}
      <Pending statements={of.pending ?? 0} />
      <BlindSpots spots={of.blind_spots ?? []} truncated={of.blind_spots_truncated} />
    </>
  );
}

export function Pending({ statements }: { statements: number }) {
  if (statements === 0) return null;
  return (
    <Notice tone="warn" title="The recorder is behind.">
      {count(statements, "statement")} may be missing here.
    </Notice>
  );
}

interface BlindSpotsProps {
  spots: BlindSpot[];
  truncated?: boolean;
  /** What they mean for this answer. */
  children?: string;
}

export function BlindSpots({ spots, truncated, children = "More may belong here than is shown." }: BlindSpotsProps) {
  if (spots.length === 0) return null;
  return (
    <Notice tone="warn" title={`${truncated ? "More than " : ""}${count(spots.length, "blind spot")}.`}>
      {children}
      <Few most={3}>
        {spots.map((spot, index) => (
          <BlindSpotLine key={index} spot={spot} />
        ))}
      </Few>
    </Notice>
  );
}

function BlindSpotLine({ spot: { detail, query_id, node, line } }: { spot: BlindSpot }) {
  return (
    <>
      {line ? `Line ${line}: ` : ""}
      {asSentence(detail)} {node && <NodeLink id={node} />}{" "}
      {query_id && <a href={queryHref(query_id)}>See the statement</a>}
    </>
  );
}
