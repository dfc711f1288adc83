import "./app.css";
import { SWRConfig } from "swr";
import { ActivityView } from "./activity/ActivityView";
import { fetching } from "./api/client";
import { useSession } from "./api/session";
import { CatalogView } from "./catalog/CatalogView";
import { GraphView } from "./graph/GraphView";
import { Header } from "./Header";
import { href, useRoute, type Route } from "./lib/route";
import { QueryView } from "./query/QueryView";
import { Lookup } from "./row/Lookup";
import { RowView } from "./row/RowView";
import { SignIn } from "./SignIn";
import { Boundary, Empty } from "./ui/States";

export function App() {
  const { token, refusal } = useSession();
  const route = useRoute();
  if (!token) return <SignIn refusal={refusal} />;
  return (
    // The key gives each token a cache of its own, so one tenant's replies never show under the next.
    <SWRConfig key={token} value={{ ...fetching, provider: () => new Map() }}>
      <Header view={route.view} token={token} />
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
  if (view === "graph") return <GraphView params={params} />;
  if (view === "catalog") return <CatalogView params={params} />;
  if (view === "row") return params.has("key") ? <RowView params={params} /> : <Lookup params={params} />;
  return (
    <Empty title="No such page">
      Check the address, or go to <a href={href("activity")}>Activity</a>.
    </Empty>
  );
}
