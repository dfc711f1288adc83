// Cuts a period into bars of a length that a reader knows, such as an hour or a day, in local time.

import type { Access } from "../api/records";
import type { How } from "./load";

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const MOST_BINS = 60;
const SHORTEST_PERIOD = 20 * MINUTE;

const STEPS = [
  { length: MINUTE, name: "one minute" },
  { length: 5 * MINUTE, name: "5 minutes" },
  { length: 15 * MINUTE, name: "15 minutes" },
  { length: HOUR, name: "one hour" },
  { length: 6 * HOUR, name: "6 hours" },
  { length: DAY, name: "one day" },
  { length: 7 * DAY, name: "7 days" },
];

export interface Bin {
  start: number;
  end: number;
  counts: Record<How, number>;
  total: number;
}

export interface Bins {
  bins: Bin[];
  step: string;
  areDays: boolean;
}

/** `statements` is newest first, and not empty. With no `since`, the period starts at the oldest of them. */
export function binned(statements: Access[], since: number, until: number): Bins {
  const times = statements.map((statement) => Date.parse(statement.timestamp));
  const to = Math.max(until, times[0]! + 1);
  const from = Math.min(Number.isNaN(since) ? to - SHORTEST_PERIOD : since, times.at(-1)!);
  const days = Math.ceil((to - from) / MOST_BINS / DAY);
  const step = STEPS.find(({ length }) => (to - from) / length <= MOST_BINS) ?? {
    length: days * DAY,
    name: `${days} days`,
  };

  const bins: Bin[] = [];
  for (let start = startOf(from, step.length); start < to; start = bins.at(-1)!.end) {
    bins.push({ start, end: after(start, step.length), counts: { returned: 0, copied: 0, used: 0 }, total: 0 });
  }
  statements.forEach(({ how }, index) => {
    const bin = bins.findLast(({ start }) => start <= times[index]!)!;
    bin.counts[how]++;
    bin.total++;
  });
  return { bins, step: step.name, areDays: step.length >= DAY };
}

function startOf(time: number, length: number): number {
  const midnight = new Date(time).setHours(0, 0, 0, 0);
  return length >= DAY ? midnight : time - ((time - midnight) % length);
}

/** A day on which the clocks change has 23 or 25 hours. */
function after(start: number, length: number): number {
  return length < DAY ? start + length : new Date(start).setDate(new Date(start).getDate() + length / DAY);
}
