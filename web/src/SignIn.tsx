import { useState, type SyntheticEvent } from "react";
import { signIn } from "./api/session";
import { useTitle } from "./lib/route";
import { Notice } from "./ui/States";

export function SignIn({ refusal }: { refusal?: string }) {
  const [token, setToken] = useState("");
  useTitle("Sign in");

  function submit(event: SyntheticEvent) {
    event.preventDefault();
    signIn(token);
  }

  return (
    <main className="sign-in">
      <form className="card" onSubmit={submit}>
        <img src="static/icon.svg" alt="" />
        <h1>Lineage Gateway</h1>
        <p className="muted">Follow a question to the columns that answered it.</p>
        {refusal && (
          <Notice tone="bad" title={refusal}>
            Make a new one and paste it below.
          </Notice>
        )}
        <label htmlFor="token">Token</label>
        <input
          id="token"
          type="password"
          autoComplete="off"
          autoFocus
          required
          value={token}
          onChange={(event) => setToken(event.target.value)}
        />
        <button className="button primary">Sign in</button>
        <p className="muted small">To make one, run this where the gateway runs:</p>
        <pre className="command">lineage-gateway token --all-tenants</pre>
        <p className="muted small">A token from your identity provider works too, if the gateway is set up for it.</p>
      </form>
    </main>
  );
}
