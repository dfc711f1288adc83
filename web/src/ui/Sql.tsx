import { memo } from "react";

const LONGEST_COLOURED = 50_000;
const LINE_LENGTH = 240;

const KEYWORDS = new Set(
  `all alter analyze and any array as asc begin between by call cascade case cast commit conflict copy create cross cube
  declare default delete desc distinct do drop else end except execute exists explain false fetch filter for from full
  group grouping having if ilike in inner insert intersect interval into is join lateral left like limit matched
  materialized merge natural not nothing null nulls offset on only or order outer over partition prepare recursive
  refresh rename replace returning right rollback rollup select set show table temp temporary then to true truncate
  union unnest update using values view when where window with within`.split(/\s+/),
);

const TOKEN = new RegExp(
  [
    /(?<comment>--.*|\/\*[^]*?(?:\*\/|$))/,
    /(?<string>[eE]'(?:[^'\\]|\\[^]|'')*'?|'(?:[^']|'')*'?|\$(?<tag>[A-Za-z_]\w*|)\$[^]*?(?:\$\k<tag>\$|$))/,
    /"(?:[^"]|"")*"?/,
    /(?<number>\$\d+|\d+(?:\.\d*)?(?:[eE][+-]?\d+)?|\?)/,
    /(?<word>[\p{L}_][\p{L}\p{N}_$]*)(?<call>(?=\())?/u,
    /\s+|[^]/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "gu",
);

interface Piece {
  kind: string | undefined;
  text: string;
}

/** Colour only: nothing depends on this being the engine's own reading. Neighbours of one kind are joined. */
function pieces(sql: string): Piece[] {
  const found: Piece[] = [];
  for (const { 0: text, groups } of sql.slice(0, LONGEST_COLOURED).matchAll(TOKEN)) {
    const kind = kindOf(groups!);
    const last = found.at(-1);
    if (last && last.kind === kind) last.text += text;
    else found.push({ kind, text });
  }
  return [...found, { kind: undefined, text: sql.slice(LONGEST_COLOURED) }];
}

function kindOf(groups: Record<string, string | undefined>): string | undefined {
  if (groups.word && KEYWORDS.has(groups.word.toLowerCase())) return "keyword";
  return ["comment", "string", "number", "call"].find((name) => groups[name] !== undefined);
}

/** Without the comments at its two ends, which is where labels travel. */
export function withoutLabels(sql: string): string {
  const bare = sql.replace(/^(?:\s*\/\*[^]*?\*\/)+/, "").trim();
  const last = bare.endsWith("*/") ? pieces(bare).at(-2) : undefined;
  const labelled = last?.kind === "comment" && bare.endsWith(last.text);
  return (labelled ? bare.slice(0, -last.text.length).trim() : bare) || sql;
}

export const Sql = memo(function Sql({ text }: { text: string }) {
  return (
    <code className="sql">
      {pieces(text).map(({ kind, text }, index) =>
        kind ? (
          <span key={index} className={kind}>
            {text}
          </span>
        ) : (
          text
        ),
      )}
    </code>
  );
});

/** The start of a statement, for a list. */
export function sqlLine(sql: string): string {
  const start = pieces(withoutLabels(sql).slice(0, 8 * LINE_LENGTH)).filter(({ kind }) => kind !== "comment");
  const text = start.map((piece) => piece.text).join("");
  return (text.trim() || sql).replace(/\s+/g, " ").slice(0, LINE_LENGTH);
}
