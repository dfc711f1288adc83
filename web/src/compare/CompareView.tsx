import "./compare.css";
import { ArrowLeftRight } from "lucide-react";
import { api, useApi } from "../api/client";
import type { Comparison } from "../api/corrections";
import { changed, useTitle } from "../lib/route";
import { BlindSpots } from "../ui/Caveats";
import { Heading } from "../ui/Heading";
import { Failure, Loading, Notice } from "../ui/States";
import { Chooser } from "./Chooser";
import { Differences } from "./Differences";
import { SideCard } from "./SideCard";
import { useSide } from "./sides";

export function CompareView({ params }: { params: URLSearchParams }) {
  const [a, b, q] = [params.get("a"), params.get("b"), params.get("q") ?? ""];
  const { data, error } = useApi<Comparison>(a && b ? api("lineage/diff", { a, b }) : null);
  const [first, second] = [useSide(a, data?.a), useSide(b, data?.b)];
  useTitle("Compare");
  return (
    <div className="page">
      <Heading title="Compare">
        <span>Why two statements, or two answers, gave different results.</span>
        {a && b && (
          <span className="actions">
            <a className="button" href={changed({ a: b, b: a })}>
              <ArrowLeftRight />
              Swap
            </a>
          </span>
        )}
      </Heading>
      <div className="sides">
        {a ? (
          <SideCard name="a" id={a} side={first.data} error={first.error} />
        ) : (
          <Chooser name="a" other={second.data} q={q} />
        )}
        {b ? (
          <SideCard name="b" id={b} side={second.data} error={second.error} />
        ) : (
          a && <Chooser name="b" other={first.data} q={q} />
        )}
      </div>
      {data ? (
        <Outcome comparison={data} />
      ) : error ? (
        !first.error && !second.error && <Failure error={error} />
      ) : (
        a && b && <Loading>Comparing…</Loading>
      )}
    </div>
  );
}

function Outcome({ comparison: { differences, blind_spots } }: { comparison: Comparison }) {
  return (
    <>
      {differences.length > 0 ? (
        <Differences differences={differences} />
      ) : (
        <Notice tone="info" title="No difference was found.">
          The gateway does not see rows, so this does not prove that the results were equal.
        </Notice>
      )}
      <BlindSpots spots={blind_spots}>The results may differ for these reasons too.</BlindSpots>
    </>
  );
}
