const UNITS: [Intl.RelativeTimeFormatUnit, number][] = [
  ["year", 365 * 86400],
  ["month", 30 * 86400],
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
];

const relative = new Intl.RelativeTimeFormat("en");
const dateAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const number = (value: number) => value.toLocaleString("en");
export const moment = (time: string) => dateAndTime.format(new Date(time));
export const words = (code: string) => code.replaceAll("_", " ");
export const sentence = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);
export const unique = <T>(items: Iterable<T>) => [...new Set(items)];
export const versionText = (version: number) => (version === 0 ? "as first seen" : `v${version}`);

/** A gap's or a reason's text. It may start with a name, whose letter case must stay, so only a small word gets a capital. */
export function asSentence(text: string): string {
  const capitalised = /^(?:the|an?|in|no|its?|there|this|some|only) /.test(text) ? sentence(text) : text;
  return /[.?!]$/.test(text) ? capitalised : `${capitalised}.`;
}

export function count(value: number, noun: string, plural = `${noun}s`): string {
  return `${number(value)} ${value === 1 ? noun : plural}`;
}

export function ago(time: string, now: number): string {
  const seconds = (now - Date.parse(time)) / 1000;
  const unit = UNITS.find(([, length]) => seconds >= length);
  return unit ? relative.format(-Math.floor(seconds / unit[1]), unit[0]) : "just now";
}

export function duration(milliseconds: number): string {
  if (milliseconds >= 1000) return `${(milliseconds / 1000).toFixed(1)} s`;
  return `${milliseconds.toFixed(milliseconds < 10 ? 1 : 0)} ms`;
}

/** The class names whose condition holds. */
export const classes = (...names: (string | false | null | undefined)[]) => names.filter(Boolean).join(" ");
