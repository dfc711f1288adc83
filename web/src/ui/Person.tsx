import { UserRound } from "lucide-react";
import { href } from "../lib/route";

/** Whoever asked, by the `user_id` label. */
export function Person({ id }: { id: string | null }) {
  if (!id) return null;
  return (
    <a className="chip" href={href("activity", { user_id: id })} title={`Activity of ${id}`}>
      <UserRound aria-label="Person" />
      <span className="clip">{id}</span>
    </a>
  );
}
