import { useEffect, useState, type KeyboardEvent, type RefObject, type SyntheticEvent } from "react";
import { OPTIONS, type Asked } from "./request";

const EXAMPLE = "ALTER TABLE sales RENAME COLUMN region TO territory;";
const OPTION_NAMES = Object.keys(OPTIONS) as (keyof typeof OPTIONS)[];

interface Props {
  asked: Asked;
  box: RefObject<HTMLTextAreaElement | null>;
  onCheck: (asked: Asked) => void;
}

export function Editor({ asked, box, onCheck }: Props) {
  const [draft, setDraft] = useState(asked);
  const askedText = JSON.stringify(asked);
  useEffect(() => setDraft(JSON.parse(askedText)), [askedText]);

  function submit(event: SyntheticEvent) {
    event.preventDefault();
    onCheck(draft);
  }

  return (
    <form className="card section editor" aria-label="What to check" onSubmit={submit}>
      <label htmlFor="migration">Migration</label>
      <textarea
        id="migration"
        ref={box}
        required
        rows={8}
        wrap="off"
        spellCheck={false}
        autoCapitalize="off"
        placeholder={EXAMPLE}
        value={draft.sql}
        onChange={(event) => setDraft({ ...draft, sql: event.target.value })}
        onKeyDown={submitAtControlEnter}
      />
      <div className="wrap summary">
        <button className="button primary">Check</button>
        {asked.sql && JSON.stringify(draft) !== askedText ? (
          <span className="doubt" role="status">
            You have changed it since the check below.
          </span>
        ) : (
          <span className="small">or Ctrl+Enter</span>
        )}
      </div>
      <details open={OPTION_NAMES.some((name) => asked[name]) || undefined}>
        <summary>Where it would run</summary>
        <div className="options">
          {OPTION_NAMES.map((name) => (
            <label key={name}>
              <span className="label">{OPTIONS[name].label}</span>
              <input
                placeholder={OPTIONS[name].hint}
                spellCheck={false}
                value={draft[name]}
                onChange={(event) => setDraft({ ...draft, [name]: event.target.value })}
              />
            </label>
          ))}
        </div>
      </details>
    </form>
  );
}

function submitAtControlEnter(event: KeyboardEvent<HTMLTextAreaElement>) {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.currentTarget.form?.requestSubmit();
}

export function selectLine(box: HTMLTextAreaElement, line: number) {
  const lines = box.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
  box.focus();
  box.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
  box.scrollTop = (line - 2) * parseFloat(getComputedStyle(box).lineHeight);
}
