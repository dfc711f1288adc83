import { SearchX } from "lucide-react";
import { api, useApi } from "../api/client";
import type { UnusedColumn, UnusedDataset, UnusedResult } from "../api/records";
import { count, moment } from "../lib/format";
import { bareName, cardOf, distinctNames, nameOf, typeOf } from "../lib/names";
import { changed, go, nodeHref } from "../lib/route";
import { BlindSpots, Pending } from "../ui/Caveats";
import { NodeTile } from "../ui/nodes";
import { Few } from "../ui/parts";
import { Empty, Failure, Loading } from "../ui/States";
import { lengthIn, More, type Length } from "./More";

const LENGTH: Length = { parameter: "limit", first: 1000, most: 100_000 };
const PERIODS = { "": "All that is on record", "7d": "Last 7 days", "30d": "Last 30 days", "90d": "Last 90 days" };

export function Unused({ q, params }: { q: string; params: URLSearchParams }) {
  const [since, limit] = [params.get("since") ?? "", lengthIn(params, LENGTH)];
  const { data, error } = useApi<UnusedResult>(api("catalog/unused", { since, limit }));
  return (
    <section className="stack" aria-label="Unused columns">
      <div className="spread">
        <h2>What nothing has read{data?.observed_since && ` since ${moment(data.observed_since)}`}</h2>
        <select aria-label="Period" value={since} onChange={({ target }) => go({ since: target.value })}>
          {Object.entries({ [since]: `Since ${since}`, ...PERIODS }).map(([value, label]) => (
            <option key={value} value={value}>
              {label}
            </option>
          ))}
        </select>
      </div>
      {error ? (
        <Failure error={error}>
          <a href={changed({ since: null })}>Count all that is on record</a>
        </Failure>
      ) : !data ? (
        <Loading>Going through the statements…</Loading>
      ) : (
        <>
          <p className="muted">
            {data.observed_since
              ? "No statement through the gateway, and no view, function or policy, reads these. Other clients may."
              : "No statement is on record yet, so this is all that no view, function or policy reads."}
          </p>
          <Pending statements={data.pending} />
          <BlindSpots spots={data.blind_spots} truncated={data.blind_spots_truncated}>
            Some of these columns may be read where the gateway could not see.
          </BlindSpots>
          <Tables unused={data} q={q} />
          {data.next_cursor && (
            <More length={LENGTH} now={limit}>
              The command lineage-gateway unused lists them all.
            </More>
          )}
        </>
      )}
    </section>
  );
}

function Tables({ unused: { columns, datasets, next_cursor }, q }: { unused: UnusedResult; q: string }) {
  const matches = ({ node }: UnusedDataset) => nameOf(node).toLowerCase().includes(q.toLowerCase());
  const byTable = Map.groupBy([...datasets, ...columns].filter(matches), ({ node }) => cardOf(node));
  if (byTable.size === 0) {
    const among = next_cursor ? " among those loaded" : "";
    return <Empty title={q ? `Nothing unused${among} has this name` : "Every column is read"} icon={SearchX} />;
  }
  const name = distinctNames([...byTable.keys()]);
  const unread = new Map(datasets.map((dataset) => [dataset.node, dataset]));
  return (
    <ul className="card matches unused">
      {[...byTable.keys()].sort().map((table) => {
        const own = byTable.get(table)!.filter((item): item is UnusedColumn => typeOf(item.node) === "column");
        return (
          <li key={table}>
            <NodeTile node={{ id: table }} />
            <div>
              <p className="wrap">
                <a href={nodeHref(table)}>{name(table)}</a>
                <span className="muted small">{count(own.length, "column")}</span>
                {unread.has(table) && <span className="badge warn">Nothing reads this table</span>}
              </p>
              <Few most={12}>
                {own.map((column) => (
                  <Column key={column.node} column={column} />
                ))}
              </Few>
            </div>
          </li>
        );
      })}
    </ul>
  );
}

function Column({ column: { node, only_by_star, written, in_key } }: { column: UnusedColumn }) {
  const notes = [only_by_star && "read only through *", written && "still written", in_key && "in a key"];
  return (
    <a className="chip" href={nodeHref(node)}>
      <code className="clip">{bareName(nameOf(node))}</code>
      {notes.filter(Boolean).join(", ")}
    </a>
  );
}
