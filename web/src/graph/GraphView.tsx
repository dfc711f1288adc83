import "@xyflow/react/dist/base.css";
import "./graph.css";
import "./cards.css";
import { ReactFlowProvider } from "@xyflow/react";
import { SearchX } from "lucide-react";
import { useMemo } from "react";
import { shortName } from "../lib/names";
import { changed, href, useTitle } from "../lib/route";
import { Empty, Failure, Loading } from "../ui/States";
import { Canvas } from "./Canvas";
import { MOST_CARDS, type Loaded } from "./load";
import { Panel } from "./Panel";
import { stateOf } from "./state";
import { Toolbar } from "./Toolbar";
import { useDrawing } from "./useDrawing";

export function GraphView({ params }: { params: URLSearchParams }) {
  const state = useMemo(() => stateOf(params), [params]);
  const { drawing, error, busy, refresh } = useDrawing(state);
  const loaded = drawing?.scene.loaded;
  useTitle(state.node ? shortName(state.node) : "Graph");

  return (
    <div className="graph">
      <h1 className="unseen">Graph</h1>
      <Toolbar state={state} loaded={loaded} busy={busy} refresh={refresh} />
      <div className="stage" aria-busy={busy}>
        {loaded && <Scope loaded={loaded} />}
        {error ? (
          <Failure error={error}>
            <a href={href("graph")}>Show the whole graph</a>
          </Failure>
        ) : !drawing ? (
          <Loading>Laying out the graph…</Loading>
        ) : drawing.scene.cards.length === 0 ? (
          <Nothing filtered={params.size > 0} />
        ) : (
          <ReactFlowProvider>
            <Canvas drawing={drawing} />
          </ReactFlowProvider>
        )}
      </div>
      {state.node && !error && <Panel key={state.node} id={state.node} />}
    </div>
  );
}

/** Says so when what is drawn is not everything. */
function Scope({ loaded: { centre, tooLarge, truncated } }: { loaded: Loaded }) {
  if (!centre && !truncated) return null;
  return (
    <p className="scope" role="status">
      {tooLarge && `The graph has more than ${MOST_CARDS} nodes. `}
      {centre && (
        <>
          This is the neighbourhood of <strong>{shortName(centre).slice(0, 100)}</strong>; a node’s + adds its
          neighbours.{" "}
        </>
      )}
      {truncated && "Some nodes are left out: search to reach them. "}
      {centre && !tooLarge && <a href={changed({ focus: null, more: null })}>Show the whole graph</a>}
    </p>
  );
}

function Nothing({ filtered }: { filtered: boolean }) {
  if (!filtered) return <Empty title="The graph is empty">Send a query through the gateway, then refresh.</Empty>;
  return (
    <Empty title="Nothing passes these filters" icon={SearchX}>
      <p>Systems of record and tags are declared under [graph] in the gateway’s config file.</p>
      <a href={href("graph")}>Show the whole graph</a>
    </Empty>
  );
}
