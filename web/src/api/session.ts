import { search, split } from "../lib/route";
import { createStore, recall, remember } from "../lib/store";

interface Session {
  token: string | null;
  refusal: string | null; // why the last token was dropped
}

const session = createStore<Session>({ token: recall("token"), refusal: null });

addEventListener("storage", () => {
  if (recall("token") !== session.get().token) session.set({ token: recall("token"), refusal: null });
});

export const useSession = session.use;
export const currentToken = () => session.get().token;

export function signIn(text: string) {
  const token = text.trim().replace(/^bearer\s+/i, "");
  if (!/^[\w.=-]+$/.test(token)) return signOut("The token is not valid.");
  remember("token", token);
  session.set({ token, refusal: null });
}

export function signOut(refusal: string | null = null) {
  remember("token", null);
  session.set({ token: null, refusal });
}

/** Takes `#token=T` or `#/VIEW?token=T` out of the address, so that a copied address holds no secret. */
export function acceptLinkedToken() {
  const [path, params] = split(location.hash.replace(/^#token=/, "#/?token="));
  const token = params.get("token");
  if (token === null) return;
  history.replaceState(null, "", path + search({ token: null }, params));
  signIn(token);
}

/** For display only: the gateway is what checks a token. */
export function tenantOf(token: string): string | null {
  try {
    const claims = atob(token.split(".")[1]!.replaceAll("-", "+").replaceAll("_", "/"));
    const tenant: unknown = JSON.parse(new TextDecoder().decode(Uint8Array.from(claims, byteOf))).tenant_id;
    return typeof tenant === "string" ? tenant : null;
  } catch {
    return null;
  }
}

const byteOf = (character: string) => character.charCodeAt(0);
