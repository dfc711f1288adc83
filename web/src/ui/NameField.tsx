import { useId } from "react";
import { unique } from "../lib/format";
import { TextField } from "./TextField";

interface Props {
  label: string;
  value: string;
  known: (string | null)[];
  onChange: (value: string) => void;
}

/** A filter's box, which suggests the names that are in sight. */
export function NameField({ known, ...field }: Props) {
  const id = useId();
  return (
    <span className="named">
      <TextField list={id} {...field} />
      <datalist id={id}>
        {unique(known)
          .sort()
          .map((name) => name && <option key={name} value={name} />)}
      </datalist>
    </span>
  );
}
