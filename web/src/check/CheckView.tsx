import "./check.css";
import { useRef } from "react";
import useSWR from "swr";
import { api, post, type ApiError } from "../api/client";
import type { CheckResult } from "../api/records";
import { useTitle } from "../lib/route";
import { Loading, Notice } from "../ui/States";
import { Editor, selectLine } from "./Editor";
import { Findings, type Checked } from "./Findings";
import { ask, askedIn, isOnlyInTab, type Asked } from "./request";

// A check is costly, so coming back to one shows it as it was, with its time.
const ONCE = { revalidateIfStale: false, revalidateOnReconnect: false, shouldRetryOnError: false };

export function CheckView({ params }: { params: URLSearchParams }) {
  const asked = askedIn(params);
  const { data, error, isValidating, mutate } = useSWR<Checked, ApiError>(
    asked.sql && ["check", asked],
    () => run(asked),
    ONCE,
  );
  const box = useRef<HTMLTextAreaElement>(null);
  const showLine = (line: number) => selectLine(box.current!, line);
  useTitle("Check");

  function check(next: Asked) {
    if (JSON.stringify(next) === JSON.stringify(asked)) mutate();
    else ask(next);
  }

  return (
    <div className="page narrow">
      <div className="page-head">
        <div>
          <h1>Check</h1>
          <p className="muted">What a migration would break, and whom to tell. It is read, and never run.</p>
        </div>
      </div>
      <Editor asked={asked} box={box} onCheck={check} />
      {isOnlyInTab(params) && (
        <Notice tone="info" title="This migration is too long for an address.">
          {asked.sql
            ? "It is kept in this tab only, so a copied link will not have it."
            : "Paste it again to check it."}
        </Notice>
      )}
      <div className="stack" aria-live="polite">
        {isValidating ? (
          <Loading>Checking it against the recorded statements…</Loading>
        ) : error ? (
          <Refusal error={error} onLine={showLine} />
        ) : (
          data && <Findings result={data} onLine={showLine} />
        )}
      </div>
    </div>
  );
}

async function run(asked: Asked): Promise<Checked> {
  const given = Object.fromEntries(Object.entries(asked).filter(([, value]) => value));
  return { ...(await post<CheckResult>(api("check"), given)), time: new Date().toISOString() };
}

function Refusal({ error, onLine }: { error: ApiError; onLine: (line: number) => void }) {
  const { line } = error;
  return (
    <Notice tone="bad" title="The migration could not be checked.">
      {error.message} {error.passing && "Press Check to try again."}
      {line && (
        <button className="text-button" onClick={() => onLine(line)}>
          Show line {line}
        </button>
      )}
    </Notice>
  );
}
