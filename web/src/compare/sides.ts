import useSWR from "swr";
import { api, get, type ApiError } from "../api/client";
import type { Compared } from "../api/corrections";
import type { Answer, Queries, QueryRecord, Summary } from "../api/records";
import { answerHref, queryHref } from "../lib/route";

/** One of the two things that are compared. */
export interface Side {
  id: string;
  kind: "statement" | "answer";
  address: string;
  question: string | null;
  statements: Summary[];
}

/** `compared` says what the gateway took the id for. Until that is known, an id that an answer has is an answer's. */
export function useSide(id: string | null, compared: Compared | undefined) {
  const guess = useSWR<Side, ApiError>(id && ["side", id], async () => {
    const { queries } = await get<Queries>(api("lineage/queries", { answer_id: id, limit: 1 }));
    return queries.length > 0 ? answerSide(id!) : statementSide(id!);
  });
  const misread = guess.data?.kind === "answer" && compared?.query_id;
  const meant = useSWR<Side, ApiError>(misread ? ["statement side", misread] : null, () =>
    statementSide(misread as string),
  );
  return misread ? meant : guess;
}

async function answerSide(id: string): Promise<Side> {
  const { user_question, queries } = await get<Answer>(api(`answers/${encodeURIComponent(id)}`));
  return { id, kind: "answer", address: answerHref(id), question: user_question, statements: queries };
}

async function statementSide(given: string): Promise<Side> {
  const record = await get<QueryRecord>(api(`lineage/query/${encodeURIComponent(given)}`));
  const id = record.query_id;
  return { id, kind: "statement", address: queryHref(id), question: record.user_question, statements: [record] };
}
