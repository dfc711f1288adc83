import { Check, Copy } from "lucide-react";
import { useEffect, useState, type ReactNode } from "react";
import { ago, moment, number } from "../lib/format";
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

/** A list that shows its first items, and the rest on request. */
export function Few({ most = 8, children }: { most?: number; children: ReactNode[] }) {
  const [all, setAll] = useState(false);
  const shown = all || children.length <= most + 1 ? children : children.slice(0, most);
  return (
    <>
      <ul className="list">
        {shown.map((item, index) => (
          <li key={index}>{item}</li>
        ))}
      </ul>
      {shown.length < children.length && (
        <button className="text-button" onClick={() => setAll(true)}>
          Show {number(children.length - most)} more
        </button>
      )}
    </>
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
