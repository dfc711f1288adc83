// What the graph asks of the API. The canvas and the panel share these replies, so the two always agree.

import useSWR from "swr";
import { api, get, neighbourhood, type ApiError } from "../api/client";
import { typeOf } from "../lib/names";
import { LEAST_REACH, type GraphState } from "./state";

export type Get = <T>(url: string) => Promise<T>;

/** Replies that are kept, so that the graph does not shift under someone who is exploring it. */
export interface Replies {
  get: Get;
  since: number;
}

export function keptReplies(): Replies {
  const replies = new Map<string, Promise<unknown>>();
  function ask(url: string) {
    return get(url).catch((error: ApiError) => {
      if (error.passing) replies.delete(url);
      throw error;
    });
  }
  return {
    since: Date.now(),
    get: <T>(url: string) => {
      if (!replies.has(url)) replies.set(url, ask(url));
      return replies.get(url) as Promise<T>;
    },
  };
}

export function useReply<T>(replies: Replies, url: string | null) {
  return useSWR<T, ApiError>(url && [url, replies.since], () => replies.get<T>(url!));
}

export const nodeUrl = (node: string, { past }: GraphState) =>
  neighbourhood(node, { direction: "up", runs: 5, columns: typeOf(node) === "column", historical: past });

export const columnsUrl = (dataset: string, { past }: GraphState) =>
  neighbourhood(dataset, { columns: true, limit: 5000, historical: past });

export const provenanceUrl = (node: string, { past }: GraphState) =>
  api("lineage/provenance", { node, historical: past });

export const impactUrl = (node: string, { past }: GraphState, limit = LEAST_REACH) =>
  api("lineage/impact", { node, historical: past, limit });
