import { Activity, Library, LogOut, Moon, Rows3, Sun, Users, Workflow } from "lucide-react";
import { signOut, tenantOf } from "./api/session";
import { href } from "./lib/route";
import { toggleTheme, useTheme } from "./lib/theme";

const TABS = [
  { view: "activity", label: "Activity", Icon: Activity, covers: ["activity", "query"] },
  { view: "graph", label: "Graph", Icon: Workflow, covers: ["graph"] },
  { view: "catalog", label: "Catalog", Icon: Library, covers: ["catalog"] },
  { view: "row", label: "Rows", Icon: Rows3, covers: ["row"] },
];

export function Header({ view, token }: { view: string; token: string }) {
  const dark = useTheme() === "dark";
  const themeLabel = dark ? "Use the light theme" : "Use the dark theme";
  const tenant = tenantOf(token);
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
      {tenant && (
        <span className="tenant" title="Whose lineage this token shows">
          <Users />
          <span className="clip">{tenant === "*" ? "All tenants" : tenant}</span>
        </span>
      )}
      <button className="icon-button" onClick={toggleTheme} aria-label={themeLabel} title={themeLabel}>
        {dark ? <Sun /> : <Moon />}
      </button>
      <button className="icon-button" onClick={() => signOut()} aria-label="Sign out" title="Sign out">
        <LogOut />
      </button>
    </header>
  );
}
