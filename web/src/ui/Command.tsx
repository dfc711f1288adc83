import "./command.css";
import { CopyButton } from "./parts";

/** Text that is meant to be run. */
export function Command({ text, what = "the command" }: { text: string; what?: string }) {
  return (
    <div className="runnable">
      <pre className="command">{text}</pre>
      <CopyButton text={text} what={what} />
    </div>
  );
}
