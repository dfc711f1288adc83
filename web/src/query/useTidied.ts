import { useEffect, useState } from "react";
import type { QueryText } from "../api/records";
import { workerStarter } from "../lib/workers";

const WIDEST_LINE = 140;
const LONGEST_FORMATTED = 20_000;
const PATIENCE_MILLISECONDS = 10_000;

const startFormatter = workerStarter("formatter");

/** An author's own layout is kept. SQL that came as long lines shows as it is until it has been laid out. */
export function useTidied({ sql, dialect }: QueryText): string {
  const [tidied, setTidied] = useState({ from: sql, to: sql });
  useEffect(() => {
    if (sql.length > LONGEST_FORMATTED || sql.split("\n").every((line) => line.length <= WIDEST_LINE)) return;
    const worker = startFormatter();
    const timer = setTimeout(stop, PATIENCE_MILLISECONDS);

    function stop() {
      clearTimeout(timer);
      worker.terminate();
    }

    worker.addEventListener("message", ({ data }) => {
      setTidied({ from: sql, to: data });
      stop();
    });
    worker.postMessage({ sql, dialect });
    return stop;
  }, [sql, dialect]);
  return tidied.from === sql ? tidied.to : sql;
}
