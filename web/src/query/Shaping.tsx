import { ArrowDownUp, Funnel, Group, Merge, ScanEye, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import type { Input, QueryRecord, Source } from "../api/records";
import { unique } from "../lib/format";
import { columnId } from "../lib/names";
import { NodeLink } from "../ui/nodes";
import { Section } from "../ui/parts";
import { Sql } from "../ui/Sql";

type Role = Exclude<keyof Source, "table" | "dataset" | "inferred">;

const idOf = (input: Input) => columnId(input.dataset, input.column);
const links = (ids: string[]) => ids.map((id) => <NodeLink key={id} id={id} />);

/** The columns that decide which rows there are. They bear on every output, so the diagram leaves them out. */
export function Shaping({ record }: { record: QueryRecord }) {
  const having = (role: Role) =>
    record.sources.flatMap((source) => source[role].map((column) => columnId(source.dataset, column)));
  const [filters, joins, groups, sorts] = [
    having("filter_columns"),
    having("join_columns"),
    having("group_columns"),
    having("sort_columns"),
  ];
  const paired = record.joins.flatMap((join) => [idOf(join.left), idOf(join.right)]);
  const outputs = [record, ...record.writes].flatMap((part) => part.column_lineage).concat(record.returning);
  const shown = new Set([filters, joins, groups, sorts, outputs.flatMap((output) => output.inputs.map(idOf))].flat());
  const others = having("columns_read").filter((id) => !shown.has(id));
  const [filterTexts, joinTexts] = [conditions(record, "filter"), conditions(record, "join")];
  if ([filters, filterTexts, joins, groups, sorts, others].every((ids) => ids.length === 0)) return null;

  return (
    <Section title="What shapes the rows">
      <dl className="shaping">
        <Line Icon={Funnel} name="Filtered by" when={[...filters, ...filterTexts]}>
          <p className="wrap">{links(filters)}</p>
          {filterTexts.map((condition) => (
            <Sql key={condition} text={condition} />
          ))}
        </Line>
        <Line Icon={Merge} name="Joined on" when={[...joins, ...joinTexts]}>
          {record.joins.map(({ type, left, right }, index) => (
            <p key={index} className="wrap">
              <NodeLink id={idOf(left)} /> with <NodeLink id={idOf(right)} /> <span className="badge">{type}</span>
            </p>
          ))}
          <p className="wrap">{links(joins.filter((id) => !paired.includes(id)))}</p>
          {joinTexts.map((condition) => (
            <Sql key={condition} text={condition} />
          ))}
        </Line>
        <Line Icon={Group} name="Grouped by" when={groups} />
        <Line Icon={ArrowDownUp} name="Sorted by" when={sorts} />
        <Line Icon={ScanEye} name="Also read" when={others} />
      </dl>
    </Section>
  );
}

function conditions({ transformations }: QueryRecord, wanted: "filter" | "join"): string[] {
  return unique(transformations.flatMap(({ type, expression }) => (type === wanted && expression) || []));
}

function Line({
  Icon,
  name,
  when,
  children,
}: {
  Icon: LucideIcon;
  name: string;
  when: string[];
  children?: ReactNode;
}) {
  if (when.length === 0) return null;
  return (
    <div>
      <dt>
        <Icon />
        {name}
      </dt>
      <dd>{children ?? <p className="wrap">{links(when)}</p>}</dd>
    </div>
  );
}
