import "@xyflow/react/dist/base.css";
import "./graph.css";
import "./cards.css";
import "./panel/panel.css";
import { ReactFlowProvider } from "@xyflow/react";
import { SearchX } from "lucide-react";
import { useMemo } from "react";
import { shortName } from "../lib/names";
import { href, useTitle } from "../lib/route";
import { Empty, Failure, Loading } from "../ui/States";
import { Canvas } from "./Canvas";
import { Panel } from "./panel/Panel";
import { Scope } from "./Scope";
import { isFiltered, stateOf, type GraphState } from "./state";
import { Toolbar } from "./Toolbar";
import { useDrawing } from "./useDrawing";

export function GraphView({ params }: { params: URLSearchParams }) {
  // The search box is in the address too, and typing in it must not lay the graph out again.
  const asked = stateOf(params);
  const state = useMemo(() => asked, [JSON.stringify(asked)]);
  const { drawing, error, busy, replies, refresh } = useDrawing(state);
  const loaded = drawing?.scene.loaded;
  useTitle(state.node ? shortName(state.node) : "Graph");

  return (
    <div className="graph">
      <h1 className="unseen">Graph</h1>
      <Toolbar state={state} loaded={loaded} busy={busy} since={replies.since} refresh={refresh} />
      <div className="stage" aria-busy={busy}>
        {loaded && <Scope loaded={loaded} />}
        {error ? (
          <Failure error={error}>
            <a href={href("graph")}>Show the whole graph</a>
          </Failure>
        ) : !drawing ? (
          <Loading>Laying out the graph…</Loading>
        ) : drawing.scene.cards.length === 0 ? (
          <Nothing state={drawing.scene.loaded.state} hidden={drawing.scene.loaded.nodes.size > 0} />
        ) : (
          <ReactFlowProvider>
            <Canvas drawing={drawing} />
          </ReactFlowProvider>
        )}
      </div>
      {state.node && !error && <Panel id={state.node} state={state} replies={replies} />}
    </div>
  );
}

function Nothing({ state, hidden }: { state: GraphState; hidden: boolean }) {
  if (!isFiltered(state) && !hidden) {
    return (
      <Empty title="The graph is empty">
        Send a query through the gateway, then refresh. <a href={href("activity")}>Activity</a> shows how.
      </Empty>
    );
  }
  return (
    <Empty title="Nothing passes these filters" icon={SearchX}>
      {state.authority && <p>Systems of record are declared under [graph] in the gateway’s config file.</p>}
      <a href={href("graph", hidden ? { past: true, hide: "none" } : {})}>Show the whole graph</a>
    </Empty>
  );
}
