import { Activity, Library, ListChecks, LogOut, Moon, Rows3, ScanSearch, Sun, Users, Workflow } from "lucide-react";
import { holderOf, signOut } from "./api/session";
import { href } from "./lib/route";
import { toggleTheme, useTheme } from "./lib/theme";

const TABS = [
  {
    view: "activity",
    label: "Activity",
    Icon: Activity,
    covers: ["activity", "query", "answer", "compare", "affected"],
  },
  { view: "graph", label: "Graph", Icon: Workflow, covers: ["graph"] },
  { view: "catalog", label: "Catalog", Icon: Library, covers: ["catalog"] },
  { view: "row", label: "Rows", Icon: Rows3, covers: ["row"] },
  { view: "audit", label: "Audit", Icon: ScanSearch, covers: ["audit"] },
  { view: "check", label: "Check", Icon: ListChecks, covers: ["check"] },
];

export function Header({ view, token }: { view: string; token: string }) {
  const dark = useTheme() === "dark";
  const themeLabel = dark ? "Use the light theme" : "Use the dark theme";
  const holder = holderOf(token);
  return (
    <header className="masthead">
      <button className="button skip" onClick={() => document.querySelector("main")?.focus()}>
        Skip to content
      </button>
      <a className="brand" href={href("activity")} aria-label="Lineage Gateway">
        <img src="static/icon.svg" alt="" />
        <span>Lineage Gateway</span>
      </a>
      <nav aria-label="Views">
        {TABS.map((tab) => (
          <a key={tab.view} href={href(tab.view)} aria-current={tab.covers.includes(view) ? "page" : undefined}>
            <tab.Icon />
            {tab.label}
          </a>
        ))}
      </nav>
      {holder && (
        <span className="tenant" title="Whose token this is">
          <Users />
          <span className="clip">{holder}</span>
        </span>
      )}
      <button className="icon-button" onClick={toggleTheme} aria-label={themeLabel} title={themeLabel}>
        {dark ? <Sun /> : <Moon />}
      </button>
      <button className="icon-button" onClick={signOut} aria-label="Sign out" title="Sign out">
        <LogOut />
      </button>
    </header>
  );
}
