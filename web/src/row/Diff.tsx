import { diffWordsWithSpace } from "diff";
import { ArrowRight } from "lucide-react";
import type { Change, Value } from "../api/provenance";

const SHORT = 40;
const MOST_EDITS = 200;

export function ValueText({ value }: { value: Value }) {
  if (value === null || value === "") return <i>{value === null ? "NULL" : "empty"}</i>;
  return String(value);
}

/** A side is absent when there was none, when values are not kept, or when it is not this viewer's to see. */
export function Diff({ change: { old: before, new: after, operation } }: { change: Change }) {
  if (before === undefined && after === undefined) return null;
  const parts = wordsThatDiffer(before, after);
  if (parts) {
    return (
      <code className="diff">
        {parts.map(({ added, removed, value }, index) =>
          added ? <ins key={index}>{value}</ins> : removed ? <del key={index}>{value}</del> : value,
        )}
      </code>
    );
  }
  const update = operation === "update";
  return (
    <code className="diff wrap">
      {before !== undefined && operation !== "insert" ? (
        <del>
          <ValueText value={before} />
        </del>
      ) : (
        update && <i>not shown</i>
      )}
      {update && <ArrowRight aria-label="became" />}
      {after !== undefined && (update || operation === "insert") ? (
        <ins>
          <ValueText value={after} />
        </ins>
      ) : (
        update && <i>not shown</i>
      )}
    </code>
  );
}

/** Short values, and long ones with little in common, read better whole. */
function wordsThatDiffer(before?: Value, after?: Value) {
  if (typeof before !== "string" || typeof after !== "string" || Math.min(before.length, after.length) < SHORT) return;
  return diffWordsWithSpace(before, after, { maxEditLength: MOST_EDITS });
}
