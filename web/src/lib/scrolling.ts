// The page scrolls inside <main>, and its content comes after the address has changed. So the browser cannot take a
// reader back to where they were, and this does.

import { href, split } from "./route";
import { recallInTab, rememberInTab } from "./store";

interface Place {
  top: number;
  link: string | null; // the address of the link that had the focus
  nth: number; // among the links to that address
}

const MOST_PLACES = 50;
const TOP: Place = { top: 0, link: null, nth: 0 };
const INPUT_EVENTS = ["wheel", "keydown", "pointerdown"];

const places = new Map<string, Place>(JSON.parse(recallInTab("places") ?? "[]"));
const main = () => document.querySelector("main");

let wanted = history.state ? places.get(location.hash) : undefined; // after a reload
let shown = { address: location.hash, entry: entryId() };
let isReturning = false;

addEventListener("pagehide", savePlace);
addEventListener("hashchange", () => {
  const isNewEntry = !history.state;
  if (entryId() !== shown.entry) {
    savePlace();
    if (isNewEntry && !isReturning) wanted = pageOf(location.hash) === pageOf(shown.address) ? undefined : TOP;
    else wanted = places.get(location.hash) ?? TOP;
  }
  shown = { address: location.hash, entry: entryId() };
  isReturning = false;
});

/** For a link that leads back: its target opens where it was left, as it would after Back. */
export function markReturn() {
  isReturning = true;
}

/** Call it when the view of a new address is drawn. It waits for the content, until the reader does something. */
export function restorePlace(): (() => void) | undefined {
  const [place, element] = [wanted, main()];
  wanted = undefined;
  if (!place || !element) return;
  const watcher = new MutationObserver(attempt);

  function attempt() {
    element!.scrollTop = place!.top;
    const link = linksTo(place!.link)[place!.nth];
    if (link) link.focus({ preventScroll: true });
    else if (document.activeElement === document.body) element!.focus({ preventScroll: true });
    if (place!.top === 0 && (link || !place!.link)) stop();
  }

  function stop() {
    watcher.disconnect();
    for (const name of INPUT_EVENTS) removeEventListener(name, stop);
    element!.removeEventListener("scroll", stopIfMoved);
  }

  function stopIfMoved() {
    const reachable = Math.min(place!.top, element!.scrollHeight - element!.clientHeight);
    if (Math.abs(element!.scrollTop - reachable) > 1) stop();
  }

  watcher.observe(element, { childList: true, subtree: true });
  for (const name of INPUT_EVENTS) addEventListener(name, stop);
  element.addEventListener("scroll", stopIfMoved);
  attempt();
  return stop;
}

export function forgetPlaces() {
  places.clear();
  rememberInTab("places", null);
}

function savePlace() {
  const link = document.activeElement?.closest("main a")?.getAttribute("href") ?? null;
  const nth = linksTo(link).indexOf(document.activeElement as HTMLElement);
  places.delete(shown.address);
  places.set(shown.address, { top: main()?.scrollTop ?? 0, link, nth });
  rememberInTab("places", JSON.stringify([...places].slice(-MOST_PLACES)));
}

function linksTo(address: string | null): HTMLElement[] {
  return address ? [...document.querySelectorAll<HTMLElement>(`main a[href="${CSS.escape(address)}"]`)] : [];
}

/** An entry of the history gets its id when it is first shown, so one that has none is new. */
function entryId(): number {
  if (!history.state) history.replaceState(Math.random(), "");
  return history.state;
}

/** Another view, or another list, starts at its top. A choice within a page leaves the page where it is. */
function pageOf(address: string): string {
  const [path, params] = split(address);
  return path === href("activity") ? address : `${path} ${params.get("cursor")}`;
}
