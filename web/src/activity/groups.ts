import type { Summary } from "../api/records";

/** Without an answer id, the same question after a longer pause than this was asked anew. */
const LONGEST_PAUSE_MILLISECONDS = 10 * 60_000;

type Statements = [Summary, ...Summary[]];

/** The statements of one answer. Without an answer id, those of one question or consumer at about one time. */
export interface Thread {
  key: string;
  statements: Statements;
}

/** The threads of a session, or else one thread by itself. */
export interface Group {
  key: string;
  tenant: string;
  session: string | null;
  threads: [Thread, ...Thread[]];
}

/** The input is newest first, and so is every level of the result. */
export function grouped(statements: Summary[]): Group[] {
  const groups = new Map<string, Group>();
  for (const thread of threadsOf(statements)) {
    const [{ tenant_id: tenant }] = thread.statements;
    const session = firstOf(thread.statements, "session_id");
    const key = session === null ? thread.key : JSON.stringify([tenant, session]);
    const group = groups.get(key);
    if (group) group.threads.push(thread);
    else groups.set(key, { key, tenant, session, threads: [thread] });
  }
  return [...groups.values()];
}

function threadsOf(statements: Summary[]): Thread[] {
  const threads: Statements[] = [];
  const latest = new Map<string, Statements>();
  let stretch = 0; // Statements without labels stay together only while nothing comes between them.
  for (const statement of statements) {
    const { tenant_id, answer_id, session_id, user_id, user_question, consumer } = statement;
    if ((answer_id ?? session_id ?? user_question ?? consumer) !== null) stretch++;
    const topic = user_question ?? consumer ?? (session_id ? null : stretch);
    const subject = JSON.stringify(answer_id ? [tenant_id, answer_id] : [tenant_id, session_id, user_id, topic]);
    const thread = latest.get(subject);
    if (thread && (answer_id || areClose(thread.at(-1)!, statement))) thread.push(statement);
    else latest.set(subject, threads[threads.push([statement]) - 1]!);
  }
  return threads.map((each) => ({ key: each.at(-1)!.query_id, statements: each }));
}

export function areClose(one: Summary, other: Summary): boolean {
  return Math.abs(Date.parse(one.timestamp) - Date.parse(other.timestamp)) <= LONGEST_PAUSE_MILLISECONDS;
}

/** The label of the oldest statement that has it, as an answer takes it. */
export function firstOf(statements: Summary[], label: "session_id" | "user_question" | "consumer"): string | null {
  return statements.findLast((statement) => statement[label] !== null)?.[label] ?? null;
}
