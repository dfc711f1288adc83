import useSWR from "swr";
import { api, type ApiError } from "../api/client";
import { getExactly, type Row } from "../api/provenance";
import { nearKeys, parseKey } from "./keys";

export interface FoundRow {
  row: Row;
  key: string; // as it was sent
}

const isMiss = ({ status }: ApiError) => status === 404 || status === 400;

/** If no row has the key as it was typed, it is tried without blanks and quotes, and in each letter case. */
export function useRow(dataset: string, key: string, stamp: string | null) {
  const ask = async (key: string) => ({ row: await getExactly<Row>(api("provenance", { dataset, key, stamp })), key });

  async function askNear(error: ApiError): Promise<FoundRow> {
    for (const near of isMiss(error) && !stamp ? nearKeys(parseKey(key)) : []) {
      const found = await ask(near).catch((cause: ApiError) => (isMiss(cause) ? null : Promise.reject(cause)));
      if (found) return found;
    }
    throw error;
  }

  return useSWR<FoundRow, ApiError>(["row", dataset, key, stamp], () => ask(key).catch(askNear));
}
