import { changed } from "../lib/route";

/** For a list whose newest items come first, and whose page is the address's `cursor`. */
export function Pager({ params, next }: { params: URLSearchParams; next: string | null }) {
  return (
    <nav className="pager" aria-label="Pages">
      {params.has("cursor") && (
        <a className="button" href={changed({ cursor: null, all: null })}>
          Newest
        </a>
      )}
      {next && (
        <a className="button" href={changed({ cursor: next, all: null })}>
          Older
        </a>
      )}
    </nav>
  );
}
