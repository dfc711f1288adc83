import type { ReactNode } from "react";
import type { CheckItem } from "../api/records";
import { number, unique } from "../lib/format";
import { href, nodeHref } from "../lib/route";
import { CopyButton, Facts, Section } from "../ui/parts";

const MOST_IN_A_LINE = 6;

type Member = "user_ids" | "agents" | "dashboards" | "consumers" | "applications" | "users";

/** Those whom one would tell first come first. */
const KINDS: { member: Member; label: string; address?: (name: string) => string }[] = [
  { member: "user_ids", label: "People", address: (user_id) => href("activity", { user_id }) },
  { member: "agents", label: "Agents", address: (agent) => href("activity", { agent }) },
  { member: "dashboards", label: "Dashboards", address: (name) => nodeHref(`dashboard:${name}`) },
  { member: "consumers", label: "Models and tests", address: nodeHref },
  { member: "applications", label: "Applications" },
  { member: "users", label: "Logins", address: (user) => href("activity", { user }) },
];

function sendersOf(items: CheckItem[]) {
  const kinds = KINDS.map((kind) => ({ ...kind, names: unique(items.flatMap((item) => item[kind.member])).sort() }));
  return kinds.filter(({ names }) => names.length > 0);
}

export function WhomToTell({ items }: { items: CheckItem[] }) {
  const senders = sendersOf(items);
  if (senders.length === 0) return null;
  const text = senders.map(({ label, names }) => `${label}: ${names.join(", ")}`).join("\n");
  const facts: Record<string, ReactNode> = {};
  for (const { label, names, address } of senders) {
    facts[label] = (
      <span className="wrap">
        {names.map((name) => (
          <a key={name} className="chip" href={address?.(name)}>
            <span className="clip">{name}</span>
          </a>
        ))}
      </span>
    );
  }
  return (
    <Section title="Whom to tell" aside={<CopyButton text={text} what="the names" />}>
      <Facts>{facts}</Facts>
      {items.some((item) => item.senders_truncated) && (
        <p className="doubt small">
          Some statements have more senders than are listed. Those who sent them least recently are left out.
        </p>
      )}
    </Section>
  );
}

export function SendersLine({ item }: { item: CheckItem }) {
  const parts = sendersOf([item]).map(({ label, names }) => {
    const more = names.length > MOST_IN_A_LINE ? ` and ${number(names.length - MOST_IN_A_LINE)} more` : "";
    return `${label}: ${names.slice(0, MOST_IN_A_LINE).join(", ")}${more}.`;
  });
  return parts.join(" ") || "No recorded statement has used it.";
}
