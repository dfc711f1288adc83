// A page or a filter can cut through a session or an answer. What is left of it must not pass for the whole.

import { useCallback, useState } from "react";
import useSWR from "swr";
import { api, get, type ApiError } from "../api/client";
import type { Queries, Summary } from "../api/records";
import { count, number } from "../lib/format";
import { answerHref, href } from "../lib/route";
import { areClose, type Group } from "./groups";

const MOST_COUNTED = 200;

/** The statements at the two ends of a page, where another page lies beyond. */
export interface Edges {
  newest: Summary | undefined;
  oldest: Summary | undefined;
}

export function Rest({ group: { session, threads }, edges }: { group: Group; edges: Edges }) {
  const shown = threads.flatMap((thread) => thread.statements);
  const [{ answer_id, user_question, consumer }] = threads[0].statements;
  if (session) {
    const filter = { session_id: session };
    return <Counted shown={shown} filter={filter} whole="session" to={href("activity", filter)} />;
  }
  if (answer_id) return <Counted shown={shown} filter={{ answer_id }} whole="answer" to={answerHref(answer_id)} />;

  // Only the question and the time hold these together, so the gateway cannot be asked for the others.
  const isNear = (edge?: Summary) => edge && shown.some((statement) => areClose(statement, edge));
  if (!(user_question ?? consumer) || !(isNear(edges.newest) || isNear(edges.oldest))) return null;
  return (
    <footer>
      Other pages may have more of these.{" "}
      <a href={href("activity", user_question ? { q: user_question.slice(0, 200) } : { consumer })}>Show them all</a>
    </footer>
  );
}

interface CountedProps {
  shown: Summary[];
  filter: Record<string, string>;
  whole: string;
  to: string;
}

/** It asks only while it is in sight, since a page can have a hundred groups. */
function Counted({ shown, filter, whole, to }: CountedProps) {
  const [isInSight, watch] = useSight();
  const url = api("lineage/queries", { ...filter, limit: MOST_COUNTED });
  const key = isInSight ? [url, shown[0]!.query_id, shown.length] : null;
  const { data, error } = useSWR<Queries, ApiError>(key, () => get(url), { keepPreviousData: true });
  const rest = data && restOf(data, shown);
  return (
    <div ref={watch}>
      {(rest || error) && (
        <footer>
          {rest || `This ${whole} may have more statements.`} <a href={to}>Show the whole {whole}</a>
        </footer>
      )}
    </div>
  );
}

function restOf({ queries, next_cursor }: Queries, shown: Summary[]): string | undefined {
  const ids = new Set(shown.map((statement) => statement.query_id));
  const others = queries.filter((each) => each.tenant_id === shown[0]!.tenant_id && !ids.has(each.query_id));
  if (others.length === 0) return next_cursor ? "There may be more statements." : undefined;
  const failures = others.filter(({ status }) => status === "error").length;
  const more = count(others.length, "more statement is", "more statements are");
  return `${next_cursor ? "At least " : ""}${more} not shown here${failures > 0 ? `, of which ${number(failures)} failed` : ""}.`;
}

function useSight() {
  const [isInSight, setInSight] = useState(false);
  const watch = useCallback((element: HTMLElement | null) => {
    if (!element) return;
    const options = { root: element.closest("main"), rootMargin: "300px" };
    const observer = new IntersectionObserver((entries) => setInSight(entries.at(-1)!.isIntersecting), options);
    observer.observe(element.parentElement!);
    return () => observer.disconnect();
  }, []);
  return [isInSight, watch] as const;
}
