import type { Summary } from "../api/records";

/** The statements that were sent for one question, or by one consumer. */
export interface Thread {
  key: string;
  statements: [Summary, ...Summary[]];
}

export interface Group {
  key: string;
  first: Summary;
  threads: Thread[];
}

/** By session, and within it by question. The input is newest first, and so is every level of the result. */
export function grouped(statements: Summary[]): Group[] {
  const groups = new Map<string, Group>();
  let stretch = 0; // Statements without labels share a group only while nothing comes between them.
  for (const statement of statements) {
    const topic = statement.user_question ?? statement.consumer;
    const labelled = statement.session_id ?? topic;
    if (labelled !== null) stretch++;
    const key = JSON.stringify([statement.tenant_id, statement.session_id !== null, labelled ?? stretch]);
    const group = groups.get(key) ?? { key, first: statement, threads: [] };
    groups.set(key, group);
    add(group.threads, JSON.stringify(topic ?? statement.agent_pipeline), statement);
  }
  return [...groups.values()];
}

function add(threads: Thread[], key: string, statement: Summary) {
  const thread = threads.find((other) => other.key === key);
  if (thread) thread.statements.push(statement);
  else threads.push({ key, statements: [statement] });
}
