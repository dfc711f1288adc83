import { X } from "lucide-react";
import { changed } from "../lib/route";

/** The API's filters of a list, other than its period, in the page's words. */
export const LIST_FILTERS: Record<string, string> = {
  q: "Question",
  table: "Table",
  column: "Column",
  tag: "Tag",
  agent: "Agent",
  user_id: "Person",
  user: "Login",
  session_id: "Session",
  answer_id: "Answer",
  trace_id: "Trace",
  source: "Source",
  consumer: "Consumer",
  kind: "Kind",
  status: "Status",
  coverage: "Coverage",
  transaction: "Transaction",
  error_code: "Error",
};

/** The filters in the address that the view has no control for. Each must show, or the list would seem whole. */
export function OtherFilters({ params, controlled }: { params: URLSearchParams; controlled: string[] }) {
  return Object.entries(LIST_FILTERS)
    .filter(([name]) => params.get(name) && !controlled.includes(name))
    .map(([name, label]) => (
      <a key={name} className="chip" href={changed({ [name]: null, cursor: null })} title="Remove this filter">
        <span className="clip">
          {label} {params.get(name)}
        </span>
        <X />
      </a>
    ));
}
