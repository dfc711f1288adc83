import { update } from "../lib/route";

/** How long a list is at first and at most, and the parameter of the address that says how long it is now. */
export interface Length {
  parameter: string;
  first: number;
  most: number;
}

export function lengthIn(params: URLSearchParams, { parameter, first, most }: Length): number {
  return Math.min(Math.max(Math.trunc(Number(params.get(parameter))) || first, first), most);
}

/** Goes below a list that is cut. `children` say how to reach the rest once it can grow no longer. */
export function More({ length, now, children }: { length: Length; now: number; children: string }) {
  return (
    <p className="wrap muted more">
      There are more.
      {now < length.most ? (
        <button className="button" onClick={() => update({ [length.parameter]: Math.min(4 * now, length.most) })}>
          Show more
        </button>
      ) : (
        ` ${children}`
      )}
    </p>
  );
}
