import "./app.css";
import { X } from "lucide-react";
import { useEffect, useLayoutEffect } from "react";
import { SWRConfig } from "swr";
import { ActivityView } from "./activity/ActivityView";
import { AffectedView } from "./affected/AffectedView";
import { AnswerView } from "./answer/AnswerView";
import { fetching } from "./api/client";
import { session, useSession } from "./api/session";
import { AuditView } from "./audit/AuditView";
import { CatalogView } from "./catalog/CatalogView";
import { CheckView } from "./check/CheckView";
import { CompareView } from "./compare/CompareView";
import { GraphView } from "./graph/GraphView";
import { Header } from "./Header";
import { href, useRoute, type Route } from "./lib/route";
import { forgetPlaces, restorePlace } from "./lib/scrolling";
import { QueryView } from "./query/QueryView";
import { Lookup } from "./row/Lookup";
import { RowView } from "./row/RowView";
import { SignIn } from "./SignIn";
import { Boundary, Empty, Loading, Notice } from "./ui/States";

export function App() {
  const { token, refusal, isChecking } = useSession();
  const route = useRoute();
  useLayoutEffect(restorePlace, [route, token, isChecking]);
  useEffect(() => void (token || forgetPlaces()), [token, route]);
  if (isChecking) return <Loading>Checking the link’s token…</Loading>;
  if (!token) return <SignIn refusal={refusal} />;
  return (
    // The key gives each token a cache of its own, so one tenant's replies never show under the next.
    <SWRConfig key={token} value={{ ...fetching, provider: () => new Map() }}>
      <Header view={route.view} token={token} />
      {refusal && <RefusedLink refusal={refusal} onClose={() => session.set({ token })} />}
      <Boundary key={`${route.view}/${route.id}`}>
        <main tabIndex={-1}>
          <View {...route} />
        </main>
      </Boundary>
    </SWRConfig>
  );
}

function View({ view, id, params }: Route) {
  if (view === "activity") return <ActivityView params={params} />;
  if (view === "query" && id) return <QueryView id={id} params={params} />;
  if (view === "answer" && id) return <AnswerView id={id} />;
  if (view === "affected" && id) return <AffectedView id={id} params={params} />;
  if (view === "compare") return <CompareView params={params} />;
  if (view === "audit") return <AuditView params={params} />;
  if (view === "check") return <CheckView params={params} />;
  if (view === "graph") return <GraphView params={params} />;
  if (view === "catalog") return <CatalogView params={params} />;
  if (view === "row") return params.has("key") ? <RowView params={params} /> : <Lookup params={params} />;
  return (
    <Empty title="No such page">
      Check the address, or go to <a href={href("activity")}>Activity</a>.
    </Empty>
  );
}

function RefusedLink({ refusal, onClose }: { refusal: string; onClose: () => void }) {
  return (
    <div className="page-notice">
      <Notice tone="bad" title="The link’s token was not used.">
        {refusal} The link may have been cut short. You are still signed in as before, and see what that token may.
      </Notice>
      <button className="icon-button" aria-label="Dismiss" onClick={onClose}>
        <X />
      </button>
    </div>
  );
}
