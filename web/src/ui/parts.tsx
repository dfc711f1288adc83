import { Check, Copy } from "lucide-react";
import { isValidElement, useEffect, useRef, useState, type ReactNode } from "react";
import { ago, moment, number } from "../lib/format";
import { update, useRoute } from "../lib/route";
import { createStore } from "../lib/store";

const clock = createStore(Date.now());
setInterval(() => clock.set(Date.now()), 20_000);

export function Ago({ time }: { time: string }) {
  return (
    <time dateTime={time} title={moment(time)}>
      {ago(time, clock.use())}
    </time>
  );
}

interface SectionProps {
  title: string;
  aside?: ReactNode;
  className?: string;
  children: ReactNode;
}

export function Section({ title, aside, className = "card", children }: SectionProps) {
  return (
    <section className={`section ${className}`} aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

/** Names and values. A fact without a value is left out. */
export function Facts({ children }: { children: Record<string, ReactNode> }) {
  const known = Object.entries(children).filter(([, value]) => value || value === 0);
  return (
    <dl className="facts">
      {known.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

interface FewProps {
  most?: number;
  /** With a name, the address says that the whole list is shown. Its items then need keys of their own. */
  name?: string;
  children: ReactNode[];
}

/** A list that shows its first items, and the rest on request. */
export function Few({ most = 8, name, children }: FewProps) {
  const [asked, setAsked] = useState(false);
  const opened = useRoute().params.getAll("all");
  const list = useRef<HTMLUListElement>(null);
  const all = name === undefined ? asked : opened.includes(name);
  const shown = all || children.length <= most + 1 ? children : children.slice(0, most);

  // The button goes, so the keyboard carries on from the first item that it has brought.
  useEffect(() => {
    if (asked) list.current?.children[most]?.querySelector("a")?.focus({ preventScroll: true });
  }, [asked, most]);

  function showAll() {
    if (name !== undefined) update({ all: [...opened, name] });
    setAsked(true);
  }

  return (
    <>
      <ul className="list" ref={list}>
        {shown.map((item, index) => (
          <li key={(name !== undefined && isValidElement(item) && item.key) || index}>{item}</li>
        ))}
      </ul>
      {shown.length < children.length && (
        <button className="text-button" onClick={showAll}>
          Show {number(children.length - most)} more
        </button>
      )}
    </>
  );
}

export function Identifier({ text, what, to }: { text: string; what: string; to?: string }) {
  return (
    <span className="identifier">
      <code>{to ? <a href={to}>{text}</a> : text}</code>
      <CopyButton text={text} what={what} />
    </span>
  );
}

export function CopyButton({ text, what }: { text: string; what: string }) {
  const [copied, setCopied] = useState(false);
  useEffect(() => {
    const timer = copied ? setTimeout(() => setCopied(false), 1500) : undefined;
    return () => clearTimeout(timer);
  }, [copied]);

  if (!isSecureContext) return null; // Browsers offer no clipboard to plain HTTP on another host.
  const label = copied ? "Copied" : `Copy ${what}`;
  const copy = () =>
    navigator.clipboard.writeText(text).then(
      () => setCopied(true),
      () => setCopied(false),
    );
  return (
    <button className="icon-button compact" aria-label={label} title={label} onClick={copy}>
      {copied ? <Check /> : <Copy />}
    </button>
  );
}
