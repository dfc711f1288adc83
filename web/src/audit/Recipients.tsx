import type { Access } from "../api/records";
import { number, unique } from "../lib/format";
import { nameOf } from "../lib/names";
import { changed } from "../lib/route";
import { Ago, Few, Section } from "../ui/parts";
import { HOW_NAMES } from "./load";
import { FROM_THE_START } from "./Question";

/** A person, where the statements name one, and otherwise a login. Those who were sent the most come first. */
export function Recipients({ statements }: { statements: Access[] }) {
  const recipients = [
    ...Map.groupBy(statements, (each) => JSON.stringify([each.tenant_id, each.user_id ?? [each.user]])).values(),
  ];
  const returned = (own: Access[]) => own.filter(({ how }) => how === "returned").length;
  recipients.sort((one, other) => returned(other) - returned(one) || other.length - one.length);
  const showTenant = unique(statements.map((each) => each.tenant_id)).length > 1;
  return (
    <Section title="Who" aside={<span className="muted small">Choose one to see only their statements</span>}>
      <Few most={6} name="who">
        {recipients.map((own) => (
          <Recipient key={own[0]!.query_id} own={own} showTenant={showTenant} />
        ))}
      </Few>
    </Section>
  );
}

function Recipient({ own, showTenant }: { own: Access[]; showTenant: boolean }) {
  const { user, user_id, tenant_id, timestamp } = own[0]!;
  const means = unique(
    own.flatMap((each) => each.agent_pipeline.at(-1) ?? (each.consumer ? nameOf(each.consumer) : [])),
  );
  const about = [
    !user_id && "login",
    showTenant && `tenant ${tenant_id}`,
    means.length > 0 && `through ${means.join(", ")}`,
  ];
  return (
    <a className="entry recipient" href={changed({ ...(user_id ? { user_id } : { user }), ...FROM_THE_START })}>
      <span className="clip">
        <strong>{user_id ?? user}</strong> <span className="muted">{about.filter(Boolean).join(" · ")}</span>
      </span>
      <span className="wrap">
        {HOW_NAMES.map((how) => {
          const total = own.filter((each) => each.how === how).length;
          return (
            total > 0 && (
              <span key={how}>
                <span className={`swatch ${how}`} /> {number(total)} {how}
              </span>
            )
          );
        })}
      </span>
      <span className="figure">
        <Ago time={timestamp} />
      </span>
    </a>
  );
}
