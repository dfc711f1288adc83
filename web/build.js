// Builds src/ into gateway/api/static/. With --check it writes nothing, and fails if those files differ.

import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const ROOT = fileURLToPath(new URL(".", import.meta.url));
const TARGET = join(ROOT, "../gateway/api/static");
const LICENSED_WITH = { "react-compiler-runtime": "react" }; // Published from React's repository, without the file.

async function bundle() {
  const { outputFiles, metafile } = await build({
    absWorkingDir: ROOT,
    entryPoints: {
      app: "src/main.tsx",
      layout: "src/graph/worker.ts",
      formatter: "src/query/formatter.ts",
      index: "src/index.html",
      icon: "src/icon.svg",
    },
    loader: { ".html": "copy", ".svg": "copy", ".woff2": "file" },
    assetNames: "[name]",
    banner: { js: "/* Generated from web/ by `make web`. Licences: NOTICES.txt. */" },
    target: ["chrome123", "firefox128", "safari17.5"],
    outdir: TARGET,
    bundle: true,
    minify: true,
    legalComments: "none",
    lineLimit: 500,
    metafile: true,
    write: false,
  });
  const files = new Map(outputFiles.map((file) => [basename(file.path), Buffer.from(file.contents)]));
  return files.set("NOTICES.txt", Buffer.from(notices(Object.keys(metafile.inputs))));
}

function notices(inputs) {
  const folders = new Set(inputs.flatMap((path) => path.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []));
  const sections = [...folders].sort().map((folder) => notice(join(ROOT, folder)));
  return ["The web page includes these packages.", ...sections].join(`\n\n${"=".repeat(80)}\n`) + "\n";
}

function notice(folder) {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const holder = LICENSED_WITH[name] ? join(ROOT, "node_modules", LICENSED_WITH[name]) : folder;
  const file = readdirSync(holder).find((entry) => /^licen[cs]e/i.test(entry));
  if (!file) throw new Error(`${name} has no licence file`);
  const text = readFileSync(join(holder, file), "utf8").replaceAll("\r", "").trim();
  return `${name} ${version} (${license})\n\n${text}`;
}

function check(files) {
  const present = readdirSync(TARGET);
  const matches = (name) => present.includes(name) && files.get(name)?.equals(readFileSync(join(TARGET, name)));
  const stale = [...new Set([...present, ...files.keys()])].filter((name) => !matches(name));
  if (stale.length > 0) {
    console.error(`gateway/api/static does not match web/ (${stale.join(", ")}). Run \`make web\` and commit it.`);
    process.exitCode = 1;
  }
}

function write(files) {
  mkdirSync(TARGET, { recursive: true });
  for (const name of readdirSync(TARGET)) if (!files.has(name)) rmSync(join(TARGET, name));
  for (const [name, contents] of files) writeFileSync(join(TARGET, name), contents);
}

(process.argv.includes("--check") ? check : write)(await bundle());
