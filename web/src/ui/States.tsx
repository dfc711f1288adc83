import { CircleAlert, CircleCheck, Inbox, Info, LoaderCircle, TriangleAlert, type LucideIcon } from "lucide-react";
import { Component, Fragment, type ReactNode } from "react";
import { PENDING, UNDRAWABLE, UNREACHABLE, type ApiError } from "../api/client";
import { href } from "../lib/route";
import { NodeLink } from "./nodes";

interface Message {
  title: string;
  children?: ReactNode;
}

const NOTICE_ICONS = { good: CircleCheck, info: Info, warn: TriangleAlert, bad: CircleAlert };

const FAILURES: Record<number, string> = {
  [UNREACHABLE]: "The gateway does not answer",
  [UNDRAWABLE]: "This view could not be drawn",
  400: "The gateway could not use this request",
  403: "This token may not see that",
  404: "Not found",
  410: "No longer kept",
};

export function Empty({ title, icon: Icon = Inbox, children }: Message & { icon?: LucideIcon }) {
  return (
    <div className="state" role="status">
      <Icon />
      <h2>{title}</h2>
      <div>{children}</div>
    </div>
  );
}

export function Loading({ children }: { children: ReactNode }) {
  return (
    <p className="loading" role="status">
      <LoaderCircle className="spin" />
      {children}
    </p>
  );
}

export function Notice({ tone, title, children }: Partial<Message> & { tone: keyof typeof NOTICE_ICONS }) {
  const Icon = NOTICE_ICONS[tone];
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : "note"}>
      <Icon />
      <div>
        {title && <strong>{title}</strong>} {children}
      </div>
    </div>
  );
}

interface FailureProps {
  error: ApiError;
  /** The id or the name that was asked for, where the gateway's message does not repeat it. */
  asked?: string;
  /** Draws a near name. By default it is a node's id. */
  suggest?: (name: string) => ReactNode;
  children?: ReactNode;
}

/** A failed request in place of what it would have given. `children` say what to do when asking again cannot help. */
export function Failure({ error, asked, suggest = (id) => <NodeLink id={id} />, children }: FailureProps) {
  if (error.status === PENDING) return <Loading>Waiting for the recorder to catch up…</Loading>;
  return (
    <Empty title={FAILURES[error.status] ?? "The gateway could not answer"} icon={CircleAlert}>
      {asked && (
        <p>
          <code>{asked}</code>
        </p>
      )}
      <p>{error.message}</p>
      <p>{error.passing ? "This page keeps trying." : children}</p>
      {error.suggestions.length > 0 && (
        <div className="suggestions">
          Did you mean:
          {error.suggestions.map((name) => (
            <Fragment key={name}>{suggest(name)}</Fragment>
          ))}
        </div>
      )}
    </Empty>
  );
}

/** Goes above an earlier reply that is still shown, although the request for a newer one has failed. */
export function OutOfDate({ error }: { error: ApiError | undefined }) {
  if (!error) return null;
  return (
    <Notice tone="warn" title="This may be out of date.">
      {error.message} {error.passing && "This page keeps trying."}
    </Notice>
  );
}

/** Keeps a fault in one view from blanking the whole page. */
export class Boundary extends Component<{ children: ReactNode }, { failed: boolean }> {
  state = { failed: false };

  static getDerivedStateFromError() {
    return { failed: true };
  }

  render() {
    if (!this.state.failed) return this.props.children;
    return (
      <Empty title="This view could not be drawn" icon={CircleAlert}>
        Reload the page, or go to <a href={href("activity")}>Activity</a>. The browser’s console has the cause.
      </Empty>
    );
  }
}
