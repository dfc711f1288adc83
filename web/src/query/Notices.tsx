import type { QueryRecord } from "../api/records";
import { VERDICTS } from "../ui/badges";
import { Notice } from "../ui/States";

const OUTCOMES: Record<string, [title: string, text: string]> = {
  running: ["This statement is still running.", "The page follows it."],
  skipped: ["This statement did not run.", "An earlier one in the same message failed."],
  unknown: ["The outcome is not known.", "The gateway did not see the engine’s answer."],
};

/** Whatever a reader must know before trusting the diagram. */
export function Notices({ record }: { record: QueryRecord }) {
  const { status, error_code, transaction, kind, check, coverage, gaps, label_errors } = record;
  const outcome = OUTCOMES[status];
  return (
    <>
      {status === "error" && (
        <Notice tone="bad" title={`The engine failed this statement${error_code ? ` with ${error_code}` : ""}.`}>
          Any lineage below is what it tried to do.
        </Notice>
      )}
      {outcome && (
        <Notice tone="info" title={outcome[0]}>
          {outcome[1]}
        </Notice>
      )}
      {status === "ok" && kind === "write" && transaction === "rolled_back" && (
        <Notice tone="info" title="This write was rolled back.">
          It changed nothing.
        </Notice>
      )}
      {check === "mismatch" && (
        <Notice tone="bad" title={VERDICTS.mismatch.meaning}>
          Do not rely on the column lineage below.
        </Notice>
      )}
      {coverage !== "complete" && (
        <Notice tone="warn" title={VERDICTS[coverage].meaning}>
          <Points items={gaps.map((gap) => gap.detail)} />
        </Notice>
      )}
      {label_errors.length > 0 && (
        <Notice tone="warn" title="Some labels could not be used.">
          <Points items={label_errors} />
        </Notice>
      )}
    </>
  );
}

function Points({ items }: { items: string[] }) {
  return (
    <ul>
      {items.map((item, index) => (
        <li key={index}>{item}</li>
      ))}
    </ul>
  );
}
