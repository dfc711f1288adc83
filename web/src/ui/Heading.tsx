import { ChevronLeft } from "lucide-react";
import { useEffect, type ReactNode } from "react";
import { currentToken } from "../api/session";
import { href } from "../lib/route";
import { markReturn } from "../lib/scrolling";
import { recallInTab, rememberInTab } from "../lib/store";

const LONG_TITLE = 160;

/** The last characters of a token tell it from another, and are of no use by themselves. */
const signature = () => currentToken()?.slice(-8);

/** Makes the present address of Activity, with its filters and its page, the one to which headings lead back. */
export function useAsWayBack(params: URLSearchParams) {
  useEffect(() => rememberInTab("activity", JSON.stringify([signature(), `${params}`])), [params]);
}

function wayBack(): string {
  const [token, params] = JSON.parse(recallInTab("activity") ?? "[]");
  return href("activity") + (token === signature() && params ? `?${params}` : "");
}

interface HeadingProps {
  title: string;
  /** A link that stands between Activity and this page. */
  within?: ReactNode;
  children?: ReactNode;
}

export function Heading({ title, within, children }: HeadingProps) {
  const long = title.length > LONG_TITLE;
  return (
    <div className="heading">
      <nav className="back" aria-label="Back">
        <a href={wayBack()} onClick={markReturn}>
          <ChevronLeft />
          Activity
        </a>
        {within && <span aria-hidden>/</span>}
        {within}
      </nav>
      <h1 className={long ? "long" : undefined} tabIndex={long ? 0 : undefined}>
        {title}
      </h1>
      <div className="wrap summary">{children}</div>
    </div>
  );
}
