// Runs the page's WebAssembly module on a file of records in a headless browser, and prints what it says.
//
//     node web/tests/wasm/run.mjs check|time FILE THREADS [--not-isolated]
//
// codec/tests/codec/wasm.rs and bench/benches/wasm.rs write the file, in which each record follows its size
// as a little-endian u32. $ONDINE_BROWSER names Chromium or Firefox; the default is `chromium`.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";

/** A thread that traps leaves the others waiting, so only a deadline ends such a run. */
const DEADLINE_MS = 300_000;

const [task, file, threads, flag] = process.argv.slice(2);
const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const script = "text/javascript";
const page = `<script>
  const worker = new Worker("worker.js?task=${task}&threads=${threads}", { type: "module" });
  worker.onerror = (event) => fetch("failed", { method: "POST", body: event.message });
</script>`;
const files = {
  "/": ["text/html", page],
  "/worker.js": [script, execFileSync("esbuild", [path("worker.js"), "--bundle", "--format=esm"])],
  "/thread.worker.js": [script, readFileSync(path("../../dist/thread.worker.js"))],
  "/ondine.wasm": ["application/wasm", readFileSync(path("../../dist/ondine.wasm"))],
  "/records": ["application/octet-stream", readFileSync(file)],
};
const isolation = {
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Embedder-Policy": "require-corp",
};

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const url = `http://127.0.0.1:${server.address().port}/`;

const program = process.env.ONDINE_BROWSER ?? "chromium";
const profile = mkdtempSync(join(tmpdir(), "ondine-wasm-"));
const options = program.includes("firefox")
  ? ["--no-remote", "--profile", profile]
  : [
      `--user-data-dir=${profile}`,
      ...["--disable-gpu", "--no-first-run", "--disable-background-networking"],
      ...["--disable-component-update", "--disable-sync"],
      // Without this, a headless Chromium leaves as soon as the page has loaded.
      "--remote-debugging-pipe",
      // Chromium's sandbox refuses to run as root.
      ...(process.getuid?.() === 0 ? ["--no-sandbox"] : []),
    ];
const browser = spawn(program, ["--headless", ...options, url], {
  stdio: ["ignore", "ignore", "pipe", "pipe", "pipe"],
});
// The browser's helpers share its standard error, so this comes only once none of them can write to the profile.
const closed = once(browser, "close");
const log = text(browser.stderr);
browser.stdio[4].resume();

const report = new Promise((resolve, reject) => {
  setTimeout(reject, DEADLINE_MS, new Error("the browser did not answer in time")).unref();
  closed.then(async () => reject(new Error(`${program} left early:\n${await log}`)), reject);
  server.on("request", async (request, response) => {
    const { pathname } = new URL(request.url, url);
    if (pathname === "/done") resolve(await text(request));
    if (pathname === "/failed") reject(new Error(await text(request)));
    const [type, body] = files[pathname] ?? ["text/plain", ""];
    response.writeHead(200, { "Content-Type": type, ...(flag === "--not-isolated" ? {} : isolation) });
    response.end(body);
  });
});

try {
  console.log(await report);
} finally {
  browser.kill();
  await closed.catch(() => {});
  server.close();
  server.closeAllConnections();
  rmSync(profile, { recursive: true });
}
