// Takes `#token=T` or `#/VIEW?token=T` out of the address, so that a copied address holds no secret.

import { search, split } from "../lib/route";
import { api, send, type ApiError } from "./client";
import { currentToken, NOT_VALID, session, signIn, tokenIn } from "./session";

let latest: string | null = null;

acceptLinkedToken();
addEventListener("hashchange", acceptLinkedToken);

async function acceptLinkedToken() {
  const [path, params] = split(location.hash.replace(/^#token=/, "#/?token="));
  const linked = params.get("token");
  if (linked === null) return;
  history.replaceState(history.state, "", path + search({ token: null }, params));
  latest = linked;
  if (!currentToken() || linked === currentToken()) return signIn(linked);

  // Mail and chat programs cut long links. Such a link must not end a session that works.
  session.set({ token: currentToken(), isChecking: true });
  const refusal = await refusalOf(tokenIn(linked));
  if (latest !== linked) return;
  if (refusal) session.set({ token: currentToken(), refusal });
  else signIn(linked);
}

async function refusalOf(token: string | null): Promise<string | undefined> {
  if (!token) return NOT_VALID;
  return send(api("lineage/queries", { limit: 1 }), { token, read: (response) => response.text() }).then(
    () => undefined,
    (error: ApiError) => (error.status === 401 || error.status === 403 ? error.message : undefined),
  );
}
