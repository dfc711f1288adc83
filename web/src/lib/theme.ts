import { createStore, recall, remember } from "./store";

const system = matchMedia("(prefers-color-scheme: dark)");
const theme = createStore("light");

function apply(name: string | null) {
  theme.set(name ?? (system.matches ? "dark" : "light"));
  document.documentElement.dataset.theme = theme.get();
}

apply(recall("theme"));
system.addEventListener("change", () => apply(recall("theme")));

export const useTheme = theme.use;

export function toggleTheme() {
  apply(theme.get() === "dark" ? "light" : "dark");
  remember("theme", theme.get());
}
