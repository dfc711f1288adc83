import "./catalog.css";
import { sentence } from "../lib/format";
import { go, update, useTitle } from "../lib/route";
import { TYPE_NAMES, TYPES } from "../ui/nodes";
import { SearchField } from "../ui/TextField";
import { Found } from "./Found";
import { Unused } from "./Unused";

const UNUSED = "unused";
const FIRST_PAGE = { limit: null, hits: null };
const CHOICES = [
  { type: "", label: "Everything" },
  ...TYPE_NAMES.map((type) => ({ type, label: sentence(TYPES[type].plural) })),
  { type: UNUSED, label: "Unused" },
];

export function CatalogView({ params }: { params: URLSearchParams }) {
  const [q, type] = [params.get("q") ?? "", params.get("type") ?? ""];
  useTitle("Catalog");
  return (
    <div className="page narrow catalog">
      <div className="page-head">
        <div>
          <h1>Catalog</h1>
          <p className="muted">Look up a name or a tag, or ask a question to find the data that answers it.</p>
        </div>
      </div>
      <SearchField
        label="Search the catalog"
        placeholder={type === UNUSED ? "Filter by name" : "Search everything, or ask: what is revenue by region?"}
        value={q}
        onChange={(text) => text !== q && update({ q: text, ...(type !== UNUSED && FIRST_PAGE) })}
      />
      <div className="wrap" role="group" aria-label="Type">
        {CHOICES.map((choice) => (
          <button
            key={choice.type}
            className="toggle"
            aria-pressed={type === choice.type}
            onClick={() => go({ type: choice.type, ...FIRST_PAGE })}
          >
            {choice.label}
          </button>
        ))}
      </div>
      {type === UNUSED ? <Unused q={q} params={params} /> : <Found q={q} type={type} params={params} />}
    </div>
  );
}
