// The time that a list covers. The address has `period`, which counts back from now, or else `since` and `until`.

import { useEffect, useRef } from "react";
import type { Values } from "../lib/route";

export const PERIOD_PARAMS = ["period", "since", "until"];

const DAY = 24 * 60;
const PERIODS = [
  { value: "15m", label: "Last 15 minutes", minutes: 15 },
  { value: "1h", label: "Last hour", minutes: 60 },
  { value: "24h", label: "Last 24 hours", minutes: DAY },
  { value: "7d", label: "Last 7 days", minutes: 7 * DAY },
  { value: "30d", label: "Last 30 days", minutes: 30 * DAY },
  { value: "90d", label: "Last 90 days", minutes: 90 * DAY },
];

/** The API's `since` and `until`, as of now. It judges a period that is not one of the above, such as `3d`. */
export function timesOf(params: URLSearchParams): { since: string | null; until: string | null } {
  const [period, since, until] = PERIOD_PARAMS.map((name) => params.get(name) || null);
  if (since || until || !period || period === "between") return { since: since ?? null, until: until ?? null };
  const minutes = PERIODS.find(({ value }) => value === period)?.minutes;
  return { since: minutes ? new Date(Date.now() - minutes * 60_000).toISOString() : period, until: null };
}

/** As the API reads it: a time that names no zone is in UTC. NaN for an age, such as `3d`. */
export function parseTime(text: string): number {
  if (!/^\d{4}-/.test(text)) return NaN;
  return Date.parse(/[T ][\d:.]+$/i.test(text) ? `${text}Z` : text);
}

interface PeriodProps {
  params: URLSearchParams;
  onChange: (values: Values) => void;
  /** The list has no `until`. */
  isOpenEnded?: boolean;
}

export function Period({ params, onChange, isOpenEnded }: PeriodProps) {
  const chosen = params.get("since") || params.get("until") ? "between" : (params.get("period") ?? "");
  const isListed = ["", "between", ...PERIODS.map(({ value }) => value)].includes(chosen);
  const field = (label: string, name: string) => (
    <TimeField
      label={label}
      value={params.get(name) ?? ""}
      onChange={(time) => onChange({ period: "between", [name]: time })}
    />
  );
  return (
    <>
      <select
        aria-label="Time"
        value={chosen}
        onChange={(event) => onChange({ period: event.target.value, since: null, until: null })}
      >
        <option value="">Any time</option>
        {PERIODS.map(({ value, label }) => (
          <option key={value} value={value}>
            {label}
          </option>
        ))}
        {!isListed && <option value={chosen}>Last {chosen}</option>}
        <option value="between">{isOpenEnded ? "Since…" : "Between…"}</option>
      </select>
      {chosen === "between" && field("From", "since")}
      {chosen === "between" && !isOpenEnded && field("To", "until")}
    </>
  );
}

/** Shows local time. The address holds UTC, so that it means the same wherever it is opened. */
function TimeField({ label, value, onChange }: { label: string; value: string; onChange: (time: string) => void }) {
  const input = useRef<HTMLInputElement>(null);
  const time = new Date(parseTime(value));
  const local = new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toJSON()?.slice(0, 16) ?? "";

  // A box that is half filled in has no value. Setting it only when it differs leaves the typing alone.
  useEffect(() => {
    if (input.current!.value !== local) input.current!.value = local;
  }, [local]);

  return (
    <label className="time-field">
      {label}
      <input
        ref={input}
        type="datetime-local"
        max="9999-12-31T23:59"
        onChange={(event) => onChange(new Date(event.target.value).toJSON())}
      />
      {value && !local && <span className="chip">{value}</span>}
    </label>
  );
}
