import { href } from "../lib/route";
import { createStore, forgetTab, recall, remember } from "../lib/store";

interface Session {
  token: string | null;
  refusal?: string; // why the last token was dropped, or why that of a link was not taken
  isChecking?: boolean; // The token of a link may be about to replace this one.
}

export const NOT_VALID = "The token is not valid.";

export const session = createStore<Session>({ token: recall("token") });

// Another tab has signed in or out. This one's filters were those of the token that it had.
addEventListener("storage", () => {
  const [before, token] = [currentToken(), recall("token")];
  if (token === before) return;
  if (before && (!token || holderOf(token) !== holderOf(before))) leaveView();
  session.set({ token });
});

export const useSession = session.use;
export const currentToken = () => session.get().token;

/** Null if it cannot be a token, and could not even be sent in a header. */
export function tokenIn(text: string): string | null {
  const token = text.trim().replace(/^bearer\s+/i, "");
  return /^[\w.=-]+$/.test(token) ? token : null;
}

export function signIn(text: string) {
  const token = tokenIn(text);
  if (!token) return dropToken(NOT_VALID);
  remember("token", token);
  session.set({ token });
}

/** The address stays, so that a new token goes on where the refused one stopped. */
export function dropToken(refusal?: string) {
  remember("token", null);
  session.set({ token: null, refusal });
}

/** Whoever signs in next gets nothing of this reader's filters. */
export function signOut() {
  dropToken();
  leaveView();
}

function leaveView() {
  forgetTab();
  location.replace(href("activity"));
}

/**
 * For display only: the gateway is what checks a token. Which claim of an identity provider's token holds the tenant
 * is a setting that the page does not know, so such a token is shown by its person.
 */
export function holderOf(token: string): string | null {
  try {
    const [header, claims] = token.split(".", 2).map(decoded);
    const ofGateway = claims.tenant_id === "*" ? "All tenants" : claims.tenant_id;
    const holder: unknown =
      header.alg === "HS256" ? ofGateway : (claims.email ?? claims.preferred_username ?? claims.name ?? claims.sub);
    return typeof holder === "string" ? holder : null;
  } catch {
    return null;
  }
}

function decoded(part: string) {
  const bytes = atob(part.replaceAll("-", "+").replaceAll("_", "/"));
  return JSON.parse(new TextDecoder().decode(Uint8Array.from(bytes, (character) => character.charCodeAt(0))));
}
