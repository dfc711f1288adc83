import { splitDotted } from "../lib/names";
import { Command } from "../ui/Command";

interface Props {
  dataset?: string;
  /** By upstream, the gateway's login. Only some tokens are told. */
  readers: Record<string, string>;
}

export function HowToStamp({ dataset, readers }: Props) {
  const [upstream, database, ...table] = dataset ? splitDotted(dataset) : [];
  const logins = upstream ? [readers[upstream]] : Object.values(readers);
  const reader = logins.length === 1 ? logins[0] : undefined;
  const words = [
    ["lineage-gateway", "stamp", table.map(sqlName).join(".") || "TABLE"],
    ["--postgres", `postgresql://OWNER@HOST/${encodeURIComponent(database ?? "DATABASE")}`],
    ["--reader", reader ?? "GATEWAY_LOGIN", "--values", "--apply"],
  ];
  return (
    <>
      <p>The owner of a PostgreSQL table that has a primary key turns stamps on with this command:</p>
      <Command text={words.flat().map(shellWord).join(" ")} />
      <p className="muted small">
        Fill in the words in capitals. {!reader && "GATEWAY_LOGIN is the user in the gateway’s own database URL. "}
        Without --apply it only prints its SQL. --values keeps old and new values, in that database. Writes are traced
        from the next connection on.
      </p>
    </>
  );
}

const sqlName = (name: string) => (/^[a-z_][a-z0-9_]*$/.test(name) ? name : `"${name.replaceAll('"', '""')}"`);
const shellWord = (word: string) => (/^[\w@%:./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
