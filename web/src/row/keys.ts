import type { Key } from "../api/provenance";
import { href } from "../lib/route";

/** A key can pass from one row to another. `stamp` chooses the row that had it when that write changed it. */
export const rowHref = (dataset: string, key: Key, field?: string, stamp?: string) =>
  href("row", { dataset, key: JSON.stringify(key), field, stamp });

export function keyText(key: Key): string {
  return Object.entries(key)
    .map(([column, value]) => `${column} = ${value}`)
    .join(", ");
}
