import { useEffect, useState } from "react";
import { ApiError, RETRY_MILLISECONDS, UNDRAWABLE } from "../api/client";
import { split, update } from "../lib/route";
import { arrange } from "./arrange";
import { draw, type Drawing } from "./drawing";
import { load } from "./load";
import { outlineOf } from "./outline";
import { keptReplies } from "./requests";
import { sceneOf } from "./scene";
import { stateOf, type GraphState } from "./state";

interface Outcome {
  drawing?: Drawing;
  error?: ApiError;
  busy: boolean;
}

export function useDrawing(state: GraphState) {
  const [replies, setReplies] = useState(keptReplies);
  const [outcome, setOutcome] = useState<Outcome>({ busy: true });
  const refresh = () => setReplies(keptReplies());

  useEffect(() => {
    let wanted = true;
    async function run() {
      const loaded = await load(state, replies.get);
      if (!wanted) return;
      if ("amend" in loaded) return void (isInAddress(state) && update(loaded.amend));
      const scene = sceneOf(loaded);
      const outline = outlineOf(scene);
      const drawing = draw(scene, outline, await arrange(outline));
      if (wanted) setOutcome({ drawing, busy: false });
    }
    function fail(cause: Error) {
      const error = cause instanceof ApiError ? cause : new ApiError(UNDRAWABLE, cause.message);
      if (wanted) setOutcome({ error, busy: false });
      if (error.passing) setTimeout(() => wanted && refresh(), RETRY_MILLISECONDS);
    }
    setOutcome((last) => ({ ...last, busy: true }));
    run().catch(fail);
    return () => void (wanted = false);
  }, [state, replies]);

  return { ...outcome, replies, refresh };
}

/** The address changes a moment before React hears of it, and an amendment must not land on the next one. */
function isInAddress(state: GraphState): boolean {
  const [path, params] = split(location.hash);
  return path.startsWith("#/graph") && JSON.stringify(stateOf(params)) === JSON.stringify(state);
}
