// Every state has a word and an icon of its own, so that colour is never the only sign.

import {
  Ban,
  Check,
  ChevronRight,
  CircleCheck,
  CircleQuestionMark,
  CircleX,
  Clock,
  EyeOff,
  History,
  Landmark,
  OctagonAlert,
  ShieldCheck,
  Tag,
  TriangleAlert,
  Undo2,
  type LucideIcon,
} from "lucide-react";
import { Fragment } from "react";
import type { Freshness, GraphNode, Verdict } from "../api/graph";
import type { Summary } from "../api/records";
import { classes, sentence } from "../lib/format";
import { shortName } from "../lib/names";
import { hasFailed, mayWrite } from "../lib/outcomes";
import { auditHref, href, queryHref } from "../lib/route";
import { Ago } from "./parts";

export const VERDICTS: Record<Verdict, { Icon: LucideIcon; meaning: string }> = {
  checked: { Icon: ShieldCheck, meaning: "Every column is traced, and the engine’s description of the result agrees." },
  complete: { Icon: CircleCheck, meaning: "Every column is traced. The engine gave no result to compare it with." },
  partial: { Icon: TriangleAlert, meaning: "Some of the lineage is not known." },
  opaque: { Icon: EyeOff, meaning: "None of the lineage is known." },
  mismatch: { Icon: OctagonAlert, meaning: "The engine described the result differently from the analysis." },
};

export const STATUSES: Record<Summary["status"], { Icon: LucideIcon; label: string }> = {
  ok: { Icon: Check, label: "OK" },
  error: { Icon: CircleX, label: "Failed" },
  running: { Icon: Clock, label: "Running" },
  skipped: { Icon: Ban, label: "Skipped" },
  unknown: { Icon: CircleQuestionMark, label: "Unknown" },
};

const UNCOMMITTED: Record<string, { Icon: LucideIcon; label: string }> = {
  rolled_back: { Icon: Undo2, label: "Rolled back" },
  open: { Icon: Clock, label: "Uncommitted" },
  unknown: { Icon: CircleQuestionMark, label: "Commit unknown" },
};

/** A statement that failed has none, since "Complete" beside "Failed" would read as its outcome. */
export function verdictOf(statement: Summary): Verdict | null {
  const { check, coverage } = statement;
  if (hasFailed(statement)) return null;
  if (check === "mismatch") return "mismatch";
  return coverage === "complete" && check === "matches" ? "checked" : coverage;
}

export function VerdictBadge({ verdict, meaning }: { verdict: Verdict | null; meaning?: string }) {
  if (!verdict) return null;
  const { Icon } = VERDICTS[verdict];
  return (
    <span className={`badge ${verdict}`} title={meaning ?? VERDICTS[verdict].meaning}>
      <Icon />
      {sentence(verdict)}
    </span>
  );
}

/** Work that succeeded and did not commit changed nothing, so it does not show as OK. */
export function StatusMark({ statement }: { statement: Summary }) {
  const { status, transaction } = statement;
  const uncommitted = status === "ok" && mayWrite(statement) ? UNCOMMITTED[transaction] : undefined;
  const { Icon, label } = uncommitted ?? STATUSES[status];
  return (
    <span className={`status ${uncommitted ? "unsettled" : status}`}>
      <Icon />
      {label}
    </span>
  );
}

export function Pipeline({ agents }: { agents: string[] }) {
  if (agents.length === 0) return null;
  return (
    <span className="pipeline" role="group" aria-label="Agent pipeline">
      {agents.map((agent, index) => (
        <Fragment key={index}>
          {index > 0 && <ChevronRight />}
          <a className="chip" href={href("activity", { agent })} title={`Activity of ${agent}`}>
            <span className="clip">{agent}</span>
          </a>
        </Fragment>
      ))}
    </span>
  );
}

type Described = Pick<GraphNode, "authority" | "historical" | "dropped" | "tags" | "column_tags" | "inherited_tags">;

export function Traits({ of }: { of: Described }) {
  const own = new Set([...of.tags, ...(of.column_tags ?? [])]);
  const inherited = new Map(of.inherited_tags?.filter(({ tag }) => !own.has(tag)).map(({ tag, from }) => [tag, from]));
  return (
    <>
      {of.authority === "authoritative" && (
        <span className="badge accent">
          <Landmark />
          System of record
        </span>
      )}
      {of.historical && (
        <span className={of.dropped ? "badge bad" : "badge"}>
          <History />
          {of.dropped ? "Dropped" : "Historical"}
        </span>
      )}
      {[...own].map((tag) => (
        <TagChip key={tag} tag={tag} to={href("catalog", { q: tag })} />
      ))}
      {[...inherited].map(([tag, from]) => (
        <TagChip key={tag} tag={tag} from={from} to={href("catalog", { q: tag })} />
      ))}
    </>
  );
}

interface TagChipProps {
  tag: string;
  to?: string;
  /** Of an inherited tag: the id of the tagged node, or null if the viewer may not see it. */
  from?: string | null;
}

/** It leads to the tag's audit, unless `to` says otherwise. */
export function TagChip({ tag, from, to = auditHref({ tag }) }: TagChipProps) {
  const inherited = from !== undefined;
  const origin = from ? shortName(from) : "data that this token may not see";
  return (
    <a
      className={classes("chip tag", inherited && "inherited")}
      href={to}
      title={inherited ? `Inherited from ${origin}` : undefined}
    >
      <Tag />
      <span className="clip">{tag}</span>
      {inherited && <span className="unseen">, inherited</span>}
    </a>
  );
}

export function FreshnessText({ freshness: { state, last_write, query_id, outdated } }: { freshness: Freshness }) {
  const status = outdated ? (
    <span className="status stale" title="Something upstream was written after it was.">
      Outdated
    </span>
  ) : (
    <span className={`status ${state}`}>{sentence(state)}</span>
  );
  if (!last_write || !query_id) return outdated ? status : <span className="muted">No write seen</span>;
  return (
    <span>
      {status}, written{" "}
      <a href={queryHref(query_id)}>
        <Ago time={last_write} />
      </a>
    </span>
  );
}
