import type { Key, Value } from "../api/provenance";
import { unique } from "../lib/format";
import { href } from "../lib/route";

/** A key can pass from one row to another. `stamp` chooses the row that had it when that write changed it. */
export const rowHref = (dataset: string, key: Key, field?: string, stamp?: string) =>
  href("row", { dataset, key: JSON.stringify(key), field, stamp });

/** An object lists a member named `2024` first, so `columns` gives the order where it is known. */
export function keyText(key: Key, columns = Object.keys(key)): string {
  return columns.map((column) => `${column} = ${key[column]}`).join(", ");
}

/** A key as it was typed. Brackets show where a value begins and ends, if it has blanks or quotes there. */
export function typedText(key: Key): string {
  const exactly = (value: Value) => (typeof value === "string" && bare(value) !== value ? `[${value}]` : value);
  return keyText(mapped(key, exactly));
}

/** Empty if the text is no key. Numbers keep their digits. */
export function parseKey(text: string | null): Key {
  try {
    const key = JSON.parse(text ?? "", (_, value, context?: { source?: string }) =>
      typeof value === "number" ? (context?.source ?? value) : value,
    );
    return key && typeof key === "object" && !Array.isArray(key) ? key : {};
  } catch {
    return {};
  }
}

/** What someone may have meant who pasted this key from a spreadsheet or a statement, the nearest first. */
export function nearKeys(key: Key): string[] {
  const respellings = [bare, (text: string) => bare(text).toUpperCase(), (text: string) => bare(text).toLowerCase()];
  const keys = respellings.map((respell) =>
    mapped(key, (value) => (typeof value === "string" ? respell(value) : value)),
  );
  return unique([key, ...keys].map((each) => JSON.stringify(each))).slice(1);
}

const bare = (text: string) => text.trim().replace(/^['"`‘“](.*)['"`’”]$/s, (_, inner: string) => inner.trim());

const mapped = (key: Key, change: (value: Value) => Value): Key =>
  Object.fromEntries(Object.entries(key).map(([column, value]) => [column, change(value)]));
