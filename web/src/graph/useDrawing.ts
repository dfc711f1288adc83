import { useEffect, useState } from "react";
import { ApiError, get, RETRY_MILLISECONDS, UNDRAWABLE } from "../api/client";
import { arrange } from "./arrange";
import { draw, type Drawing } from "./drawing";
import { load, type Get } from "./load";
import { outlineOf } from "./outline";
import { sceneOf } from "./scene";
import type { GraphState } from "./state";

interface Outcome {
  drawing?: Drawing;
  error?: ApiError;
  busy: boolean;
}

/** Replies are kept until `refresh`, so the graph does not shift under someone who is exploring it. */
export function useDrawing(state: GraphState) {
  const [getOnce, setGetOnce] = useState(() => remembering());
  const [outcome, setOutcome] = useState<Outcome>({ busy: true });
  const refresh = () => setGetOnce(() => remembering());

  useEffect(() => {
    let wanted = true;
    async function run() {
      const scene = sceneOf(await load(state, getOnce));
      if (!wanted) return;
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
  }, [state, getOnce]);

  return { ...outcome, refresh };
}

function remembering(): Get {
  const replies = new Map<string, Promise<unknown>>();
  return <T>(url: string) => {
    if (!replies.has(url)) replies.set(url, get(url));
    return replies.get(url) as Promise<T>;
  };
}
