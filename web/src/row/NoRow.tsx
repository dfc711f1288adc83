import type { ApiError } from "../api/client";
import { useStampedTables } from "../api/provenance";
import { tableName } from "../lib/names";
import { href } from "../lib/route";
import { Notice } from "../ui/States";
import { KeyForm } from "./KeyForm";
import { parseKey, typedText } from "./keys";
import { NotStamped } from "./Lookup";

/** Says what was asked and why it failed, with the form to put it right. */
export function NoRow({ dataset, keyJson, error }: { dataset: string; keyJson: string; error: ApiError }) {
  const { data: stamped } = useStampedTables();
  const table = stamped?.tables.find((each) => each.dataset === dataset);
  const key = parseKey(keyJson);
  const asked = `${tableName(dataset) || dataset} where ${typedText(key) || keyJson}`;
  const hasLetters = Object.values(key).some((value) => /\p{L}/u.test(String(value)));
  return (
    <>
      <Notice tone="warn" title={`No row was found in ${asked}.`}>
        {error.status === 400 ? `That cannot be a key of this table (${error.message}).` : error.message}
        {table &&
          hasLetters &&
          error.status === 404 &&
          " It was also tried in capitals and in small letters. Type a key in mixed case as it is stored."}
      </Notice>
      {table && <KeyForm table={table} typed={key} />}
      {stamped && !table && <NotStamped dataset={dataset} stamped={stamped} />}
      <p>
        <a href={href("row", { dataset, typed: keyJson })}>Look up another row</a>
      </p>
    </>
  );
}
