import { Search } from "lucide-react";
import { useEffect, useRef, useState, type InputHTMLAttributes } from "react";

const PAUSE_MILLISECONDS = 250;

interface Props extends Omit<InputHTMLAttributes<HTMLInputElement>, "onChange"> {
  label: string;
  value: string;
  onChange: (value: string) => void;
}

/** Reports its text when the typing pauses, or at Enter. */
export function TextField({ label, value, onChange, ...rest }: Props) {
  const [draft, setDraft] = useState(value);
  const timer = useRef<number>(undefined);
  useEffect(() => setDraft((typed) => (typed.trim() === value ? typed : value)), [value]);
  useEffect(() => () => clearTimeout(timer.current), []);

  function report(text: string, pause: number) {
    setDraft(text);
    clearTimeout(timer.current);
    timer.current = setTimeout(() => onChange(text.trim()), pause);
  }

  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      autoComplete="off"
      spellCheck={false}
      value={draft}
      onChange={(event) => report(event.target.value, PAUSE_MILLISECONDS)}
      onKeyDown={(event) => event.key === "Enter" && report(draft, 0)}
      {...rest}
    />
  );
}

/** A view's main search box. The `/` key goes to it. */
export function SearchField(props: Props) {
  const box = useRef<HTMLLabelElement>(null);
  useEffect(() => {
    function focus(event: KeyboardEvent) {
      if (event.key !== "/" || (event.target as Element).matches?.("input, textarea")) return;
      event.preventDefault();
      box.current?.control?.focus();
    }
    addEventListener("keydown", focus);
    return () => removeEventListener("keydown", focus);
  }, []);

  return (
    <label className="search" ref={box}>
      <Search />
      <TextField {...props} />
      <kbd aria-hidden>/</kbd>
    </label>
  );
}
