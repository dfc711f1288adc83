// Dotted names and node ids, spelled as lineage/model/names.py spells them.

const PART = /(?:^|\.)(?:"((?:[^"]|"")*)"(?=\.|$)|([^.]*))/g;
const DATASET_PARTS = 4; // upstream.database.schema.table

export function splitDotted(name: string): string[] {
  return [...name.matchAll(PART)].map((match) => match[1]?.replaceAll('""', '"') ?? match[2] ?? "");
}

export function dotted(...parts: string[]): string {
  return parts.map((part) => (/^"|\./.test(part) ? `"${part.replaceAll('"', '""')}"` : part)).join(".");
}

export const typeOf = (id: string) => id.slice(0, Math.max(id.indexOf(":"), 0));
export const nameOf = (id: string) => id.slice(id.indexOf(":") + 1);
export const datasetId = (dataset: string) => `dataset:${dataset}`;
export const columnId = (dataset: string, column: string) => `column:${dataset}.${dotted(column)}`;

/** The last part of a dotted name. */
export const bareName = (name: string) => splitDotted(name).at(-1) ?? name;

/** All but the last part. */
export const qualifier = (name: string) => dotted(...splitDotted(name).slice(0, -1));

/** `schema.table` of a dataset. */
export const tableName = (dataset: string) => dotted(...splitDotted(dataset).slice(2));

/** The node that is drawn for an id: a column is drawn inside its dataset. */
export function cardOf(id: string): string {
  return typeOf(id) === "column" ? datasetId(dotted(...splitDotted(nameOf(id)).slice(0, DATASET_PARTS))) : id;
}

/** A node's name, as short as it can be while it still says which. */
export function shortName(id: string): string {
  const name = nameOf(id);
  if (typeOf(id) === "column") return splitDotted(name).slice(-2).join(".");
  if (typeOf(id) === "routine") return name.replace(/^(?:(?:"(?:[^"]|"")*"|[^.]*)\.){2}/, ""); // Its types may hold dots.
  return ["dataset", "derivation"].includes(typeOf(id)) ? tableName(name) : name;
}

/** Gives each of these nodes its short name, with as many more parts as tell it from the others. */
export function distinctNames(ids: string[]): (id: string) => string {
  const alike = Map.groupBy(new Set(ids), (id) => `${typeOf(id)}:${shortName(id)}`);
  return (id) => {
    const rivals = alike.get(`${typeOf(id)}:${shortName(id)}`)?.filter((other) => other !== id) ?? [];
    if (rivals.length === 0) return shortName(id);
    if (typeOf(id) === "routine") return nameOf(id);
    const ending = (node: string, parts: number) => dotted(...splitDotted(nameOf(node)).slice(-parts));
    const enough = [3, 4].find((parts) => rivals.every((rival) => ending(rival, parts) !== ending(id, parts)));
    return enough ? ending(id, enough) : nameOf(id);
  };
}
