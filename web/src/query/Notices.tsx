import type { QueryRecord } from "../api/records";
import { asSentence } from "../lib/format";
import { causeOf, mayWrite } from "../lib/outcomes";
import { VERDICTS } from "../ui/badges";
import { Notice } from "../ui/States";

const OUTCOMES: Record<string, [title: string, text: string]> = {
  running: ["This statement is still running.", "The page follows it."],
  skipped: ["This statement did not run.", "One that was sent together with it had failed before."],
  unknown: ["The outcome is not known.", "The gateway did not see the engine’s answer."],
};

/** Whatever a reader must know before trusting the diagram. */
export function Notices({ record }: { record: QueryRecord }) {
  const { status, transaction, kind, check, coverage, gaps, label_errors } = record;
  const outcome = OUTCOMES[status];
  return (
    <>
      {status === "error" && (
        <Notice tone="bad" title="This statement failed.">
          {causeOf(record)} Any lineage below is what it tried to do.
        </Notice>
      )}
      {outcome && (
        <Notice tone="info" title={outcome[0]}>
          {outcome[1]}
        </Notice>
      )}
      {status === "ok" && mayWrite(record) && transaction === "rolled_back" && (
        <Notice tone="info" title={`This ${kind === "write" ? "write" : "statement"} was rolled back.`}>
          Nothing that it changed was kept.
        </Notice>
      )}
      {check === "mismatch" && (
        <Notice tone="bad" title={VERDICTS.mismatch.meaning}>
          Do not rely on the column lineage below.
        </Notice>
      )}
      {coverage !== "complete" && (
        <Notice tone="warn" title={VERDICTS[coverage].meaning}>
          <Points items={gaps.map((gap) => asSentence(gap.detail))} />
        </Notice>
      )}
      {record.erased && (
        <Notice tone="info" title="Its sender has been forgotten.">
          The question and the notes are erased, and the SQL has no values.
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
