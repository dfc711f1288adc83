// Lays SQL out, in a worker: on some statements, such as one with deeply nested brackets, that takes minutes.

import { formatDialect, postgresql, trino } from "sql-formatter";
import type { QueryText } from "../api/records";

addEventListener("message", ({ data: { sql, dialect } }: MessageEvent<QueryText>) => {
  try {
    postMessage(formatDialect(sql, { dialect: dialect === "trino" ? trino : postgresql, expressionWidth: 80 }));
  } catch {
    postMessage(sql);
  }
});
