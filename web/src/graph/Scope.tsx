import { count } from "../lib/format";
import { shortName } from "../lib/names";
import { changed } from "../lib/route";
import { MOST_CARDS, type Loaded } from "./load";
import { isFiltered, MOST_SCALE, NO_FILTERS, NO_NEIGHBOURHOOD } from "./state";

/** Says so when what is drawn is not everything, or not what the link asked for. */
export function Scope({ loaded }: { loaded: Loaded }) {
  const { state, centre, tooLarge, truncated, pending, trace } = loaded;
  return (
    <p className="scope" role="status">
      {state.was && state.node && `${shortName(state.was)} has been renamed to ${shortName(state.node)}. `}
      {tooLarge && `The graph has more than ${MOST_CARDS} nodes. `}
      {centre && (
        <>
          This is the neighbourhood of <strong>{shortName(centre).slice(0, 100)}</strong>
          {isFiltered(state) && ", unfiltered"}; a node’s + adds its neighbours.{" "}
        </>
      )}
      {truncated && <LeftOut scale={state.scale} />}
      {trace?.truncated && "Only part of this column’s trace is drawn. The panel leads to the rest. "}
      {pending > 0 && `${count(pending, "statement")} had yet to be recorded: refresh in a moment. `}
      {centre && !tooLarge && <a href={changed(NO_NEIGHBOURHOOD)}>Show the whole graph</a>}
      {!centre && state.only && (
        <>
          Only what passes the filter is drawn. Choose a node to add its neighbours, or{" "}
          <a href={changed(NO_FILTERS)}>show the whole graph</a>.
        </>
      )}
    </p>
  );
}

function LeftOut({ scale }: { scale: number }) {
  if (scale === MOST_SCALE) return "Some nodes are left out: search to reach them. ";
  return (
    <>
      Some nodes are left out: <a href={changed({ scale: Math.min(4 * scale, MOST_SCALE) })}>draw more</a>, or search
      for one.{" "}
    </>
  );
}
