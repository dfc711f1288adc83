declare const trustedTypes: { createPolicy(name: string, rules: Policy): Policy } | undefined;

interface Policy {
  createScriptURL(url: string): string;
}

/** Call it once for each name. The page's policy lists these names, and allows no script but the ones given here. */
export function workerStarter(name: "layout" | "formatter"): () => Worker {
  const rules: Policy = { createScriptURL: () => `static/${name}.js` };
  const policy = typeof trustedTypes === "undefined" ? rules : trustedTypes.createPolicy(name, rules);
  return () => new Worker(policy.createScriptURL(""));
}
