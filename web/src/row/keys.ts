import type { Key } from "../api/provenance";
import { href } from "../lib/route";

export const rowHref = (dataset: string, key: Key, field?: string) =>
  href("row", { dataset, key: JSON.stringify(key), field });

export function keyText(key: Key): string {
  return Object.entries(key)
    .map(([column, value]) => `${column} = ${value}`)
    .join(", ");
}
