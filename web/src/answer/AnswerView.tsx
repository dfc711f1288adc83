import "./answer.css";
import { GitCompareArrows } from "lucide-react";
import { api, useApi } from "../api/client";
import type { Answer } from "../api/records";
import { count, moment } from "../lib/format";
import { compareHref, href, useTitle } from "../lib/route";
import { TagChip, VerdictBadge } from "../ui/badges";
import { Heading } from "../ui/Heading";
import { Ago, CopyButton, Facts, Identifier, Section } from "../ui/parts";
import { Person } from "../ui/Person";
import { Failure, Loading, Notice, OutOfDate } from "../ui/States";
import { Sources } from "./Sources";
import { Steps } from "./Steps";

const POLL_MILLISECONDS = 2000;
const RECENT_MILLISECONDS = 5 * 60_000;

const UNTITLED = "Answer without a question";

export function AnswerView({ id }: { id: string }) {
  const { data: answer, error } = useApi<Answer>(api(`answers/${encodeURIComponent(id)}`), { refreshInterval });
  useTitle(answer?.user_question ?? id);

  if (!answer && error) {
    return (
      <Failure error={error} asked={id}>
        Look for it in <a href={href("activity")}>Activity</a>. A token shows only its own tenant’s answers.
      </Failure>
    );
  }
  if (!answer) return <Loading>Loading the answer…</Loading>;
  return (
    <div className="page">
      <AnswerHeading answer={answer} />
      <OutOfDate error={error} />
      <Doubts answer={answer} />
      <div className="two-columns">
        <div className="stack">
          <Section title="Citation" aside={<CopyButton text={answer.citation} what="the citation" />}>
            <blockquote className="citation">{answer.citation}</blockquote>
          </Section>
          <Steps answer={answer} />
        </div>
        <aside className="stack">
          <Sources answer={answer} />
          <Details answer={answer} />
        </aside>
      </div>
    </div>
  );
}

/** Nothing marks an answer's end, so a recent one may get more statements. */
function refreshInterval(answer: Answer | undefined): number {
  if (!answer) return POLL_MILLISECONDS; // SWR first asks before the reply has come, and after a 0 never again.
  const isUnsettled = answer.queries.some(({ status, transaction }) => status === "running" || transaction === "open");
  return isUnsettled || Date.now() - Date.parse(answer.timestamp) < RECENT_MILLISECONDS ? POLL_MILLISECONDS : 0;
}

function AnswerHeading({ answer }: { answer: Answer }) {
  return (
    <Heading title={answer.user_question ?? UNTITLED}>
      <Person id={answer.user_id} />
      <span>
        {answer.truncated && "At least "}
        {count(answer.statements, "statement")}
        {answer.failures > 0 && `, ${count(answer.failures, "failed attempt")}`}
      </span>
      <VerdictBadge verdict={answer.coverage} meaning={COVERAGES[answer.coverage]} />
      <Ago time={answer.timestamp} />
      {answer.tags.map((tag) => (
        <TagChip key={tag} tag={tag} />
      ))}
      <span className="actions">
        <a className="button" href={compareHref(answer.answer_id)}>
          <GitCompareArrows />
          Compare
        </a>
      </span>
    </Heading>
  );
}

const COVERAGES = {
  complete: "All of its sources are known.",
  partial: "It may have other sources than those listed.",
  opaque: "None of its sources is known.",
};

function Doubts({ answer: { answer_id, coverage, truncated, maybe_unrecorded, tenants } }: { answer: Answer }) {
  return (
    <>
      {coverage !== "complete" && (
        <Notice tone="warn" title={COVERAGES[coverage]}>
          {maybe_unrecorded && "Some statements of that time have no record, and may have been its own. "}
          {truncated && (
            <>
              Its earliest statements are not shown. <a href={href("activity", { answer_id })}>Activity</a> has all that
              are still kept.{" "}
            </>
          )}
          {!truncated &&
            !maybe_unrecorded &&
            "A statement below has not finished, or is not fully traced. Its page says why."}
        </Notice>
      )}
      {tenants.length > 1 && (
        <Notice tone="warn" title="Several tenants have used this answer id.">
          The statements of {tenants.join(", ")} are shown together.
        </Notice>
      )}
    </>
  );
}

function Details({ answer: { answer_id, agents, session_id, tenants, queries, timestamp } }: { answer: Answer }) {
  return (
    <Section title="Details">
      <Facts>
        {{
          First: queries.length > 1 && moment(queries[0]!.timestamp),
          [queries.length > 1 ? "Latest" : "Sent"]: moment(timestamp),
          Agents: agents.join(", "),
          Tenant: tenants.join(", "),
          Session: session_id && (
            <a className="clamp" href={href("activity", { session_id })}>
              {session_id}
            </a>
          ),
          "Answer id": <Identifier text={answer_id} what="the answer id" />,
        }}
      </Facts>
    </Section>
  );
}
