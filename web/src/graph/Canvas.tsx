import { Background, MiniMap, ReactFlow, useReactFlow, ViewportPortal } from "@xyflow/react";
import { Maximize, Minus, Plus } from "lucide-react";
import { useMemo, useRef, useState, type FocusEvent } from "react";
import { FAR_ZOOM, LEAST_ZOOM, useCamera } from "./camera";
import { CardNode, type FlowNode } from "./CardNode";
import type { Drawing } from "./drawing";
import { Edges } from "./Edges";
import { Legend } from "./Legend";
import { select } from "./state";
import { nodeAt, useKeyboard } from "./useKeyboard";

const NODE_TYPES = { card: CardNode };
const CARDS_FOR_A_MAP = 40;
const LARGE = 120; // With more cards than this, only what is in sight is drawn.

export function Canvas({ drawing }: { drawing: Drawing }) {
  const frame = useRef<HTMLDivElement>(null);
  const [ready, setReady] = useState(false);
  const { zoomIn, zoomOut } = useReactFlow();
  const [far, setFar] = useState(false);
  const camera = useCamera(drawing, frame, ready);
  const onKeyDown = useKeyboard(drawing, frame, camera);
  const nodes = useMemo(() => flowNodes(drawing), [drawing]);

  const large = nodes.length > LARGE;

  function onFocus(event: FocusEvent) {
    if (event.target.matches(":focus-visible")) camera.reveal(nodeAt(event) ?? "");
  }

  return (
    <>
      <div
        className={far ? "canvas far" : "canvas"}
        ref={frame}
        tabIndex={0}
        role="group"
        aria-label="Lineage graph. Arrow keys pan, plus and minus zoom, 0 fits. After Enter, arrow keys go from node to node."
        onKeyDown={onKeyDown}
        onFocus={onFocus}
        onClickCapture={(event) => camera.hold(nodeAt(event))}
      >
        <ReactFlow
          nodes={nodes}
          nodeTypes={NODE_TYPES}
          minZoom={LEAST_ZOOM}
          maxZoom={1.75}
          nodesDraggable={false}
          nodesConnectable={false}
          nodesFocusable={false}
          elementsSelectable={false}
          zoomOnDoubleClick={false}
          panActivationKeyCode={null}
          deleteKeyCode={null}
          disableKeyboardA11y
          onlyRenderVisibleElements={large}
          onViewportChange={({ zoom }) => setFar(zoom < FAR_ZOOM)}
          onInit={() => setReady(true)}
          onPaneClick={() => select(null)}
        >
          {!large && <Background gap={22} />}
          <ViewportPortal>
            <Edges drawing={drawing} />
          </ViewportPortal>
          {nodes.length > CARDS_FOR_A_MAP && (
            <MiniMap<FlowNode> position="top-right" pannable zoomable nodeClassName={verdictClass} />
          )}
        </ReactFlow>
      </div>
      <div className="footer">
        <Legend scene={drawing.scene} />
        <p className="keys muted small">Arrows pan, + and - zoom, 0 fits. After Enter, arrows go from node to node.</p>
        <div className="zoom">
          <button
            className="icon-button"
            tabIndex={-1}
            aria-label="Zoom in"
            title="Zoom in (+)"
            onClick={() => zoomIn()}
          >
            <Plus />
          </button>
          <button
            className="icon-button"
            tabIndex={-1}
            aria-label="Zoom out"
            title="Zoom out (-)"
            onClick={() => zoomOut()}
          >
            <Minus />
          </button>
          <button
            className="icon-button"
            tabIndex={-1}
            aria-label="Fit the graph"
            title="Fit the graph (0)"
            onClick={camera.fit}
          >
            <Maximize />
          </button>
        </div>
      </div>
    </>
  );
}

const verdictClass = (node: FlowNode) => node.data.card.node.verdict ?? "";

/** In reading order, for a screen reader. Sizes are given, so nothing waits to be measured. */
function flowNodes({ scene, places }: Drawing): FlowNode[] {
  const nodes = scene.cards.map((card): FlowNode => {
    const { x, y, ...size } = places.get(card.node.id)!;
    return { id: card.node.id, type: "card", position: { x, y }, ...size, measured: size, data: { card, scene } };
  });
  return nodes.sort((a, b) => a.position.x - b.position.x || a.position.y - b.position.y);
}
