import { useMemo, useState, type KeyboardEvent, type ReactNode } from "react";
import type { Access } from "../api/records";
import { count, number } from "../lib/format";
import { changed } from "../lib/route";
import { Section } from "../ui/parts";
import { binned, type Bin } from "./bins";
import { HOW_NAMES, HOWS, type Loaded } from "./load";
import { FROM_THE_START } from "./Question";

const DAYS = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const MINUTES = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});

interface ChartProps {
  audit: Loaded;
  statements: Access[];
  action: ReactNode;
}

export function Chart({ audit, statements, action }: ChartProps) {
  // Where earlier accesses are not loaded, empty bars would say that there were none.
  const since = audit.next_cursor ? Date.parse(statements.at(-1)!.timestamp) : audit.since;
  const until = audit.until || Date.parse(audit.loaded);
  const { bins, step, areDays } = useMemo(() => binned(statements, since, until), [statements, since, until]);
  const [pointed, setPointed] = useState<string | null>(null);
  const format = areDays ? DAYS : MINUTES;
  const top = evenCeiling(Math.max(...bins.map((bin) => bin.total)));
  const last = bins.findLast((bin) => bin.total > 0);
  const isUnrecorded = ({ end, total }: Bin) => total === 0 && end <= Date.parse(audit.complete_since ?? "");
  const hint = `A bar counts the statements of ${step}. Choose one to look closer.`;
  const describe = ({ start, end, counts }: Bin) =>
    `${format.formatRange(start, areDays ? end - 1 : end)}: ` +
    HOW_NAMES.flatMap((how) => (counts[how] > 0 ? `${number(counts[how])} ${how}` : [])).join(", ");

  return (
    <Section title="Over time" aside={action}>
      <Totals statements={statements} isCut={audit.next_cursor !== null} />
      <div className="chart">
        <div className="scale" aria-hidden>
          {[top, top / 2, 0].map((value) => (
            <span key={value}>{number(value)}</span>
          ))}
        </div>
        <div className="bars" role="group" aria-label="Statements over time" onKeyDown={moveAmongBars}>
          {bins.map((bin) =>
            bin.total === 0 ? (
              <span key={bin.start} className={isUnrecorded(bin) ? "unrecorded" : undefined} />
            ) : (
              <Bar
                key={bin.start}
                bin={bin}
                top={top}
                audit={audit}
                text={describe(bin)}
                isStop={bin === last}
                onPoint={setPointed}
              />
            ),
          )}
        </div>
        <div className="spread axis" aria-hidden>
          <span>{format.format(bins[0]!.start)}</span>
          <span>{format.format(bins.at(-1)!.end - (areDays ? 1 : 0))}</span>
        </div>
      </div>
      <p className="muted small readout">
        {pointed ?? (bins.some(isUnrecorded) ? `${hint} The shaded time is before the records begin.` : hint)}
      </p>
    </Section>
  );
}

/** So that the line halfway up stands for a whole number too. */
function evenCeiling(most: number): number {
  const unit = 2 * 10 ** Math.max(Math.floor(Math.log10(most / 2)), 0);
  return Math.ceil(most / unit) * unit;
}

function Totals({ statements, isCut }: { statements: Access[]; isCut: boolean }) {
  return (
    <dl className="tally">
      {HOW_NAMES.map((how) => {
        const total = statements.filter((statement) => statement.how === how).length;
        return (
          <div key={how} title={`${count(total, "statement")}. ${HOWS[how].meaning}`}>
            <dt>
              <span className={`swatch ${how}`} /> {HOWS[how].label}
            </dt>
            <dd>
              {number(total)}
              {isCut && "+"}
            </dd>
          </div>
        );
      })}
    </dl>
  );
}

interface BarProps {
  bin: Bin;
  top: number;
  audit: Loaded;
  text: string;
  /** Tab stops at one bar, and the arrows reach the others. */
  isStop: boolean;
  onPoint: (text: string | null) => void;
}

function Bar({ bin, top, audit, text, isStop, onPoint }: BarProps) {
  const since = new Date(Math.max(bin.start, audit.since || 0)).toISOString();
  const until = new Date(Math.min(bin.end, audit.until || Infinity)).toISOString();
  const [point, leave] = [() => onPoint(text), () => onPoint(null)];
  return (
    <a
      href={changed({ period: null, since, until, ...FROM_THE_START })}
      aria-label={text}
      tabIndex={isStop ? 0 : -1}
      onMouseEnter={point}
      onFocus={point}
      onMouseLeave={leave}
      onBlur={leave}
      onClick={leave}
    >
      {HOW_NAMES.map(
        (how) =>
          bin.counts[how] > 0 && (
            <span key={how} className={how} style={{ height: `${(100 * bin.counts[how]) / top}%` }} />
          ),
      )}
    </a>
  );
}

function moveAmongBars(event: KeyboardEvent<HTMLElement>) {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step || event.altKey || event.metaKey) return;
  const bars = [...event.currentTarget.querySelectorAll("a")];
  bars[bars.indexOf(event.target as HTMLAnchorElement) + step]?.focus();
  event.preventDefault();
}
