// Processes, temporary folders and waiting. Whatever a test starts ends with that test.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

/** No test depends on speed, so this is reached only when something is wrong. */
export const PATIENCE_MS = Number(process.env.ONDINE_PATIENCE_MS ?? 90_000);

/** Repeats `check` until it returns without throwing, and gives its result. */
export async function eventually(check) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await sleep(100);
  }
}

/** The hosts' folders are all in this one, which outlasts the processes that write to them. */
const root = mkdtempSync(join(tmpdir(), "ondine-browser-"));
process.on("exit", () => rmSync(root, { recursive: true, force: true }));

export function temporaryFolder() {
  return mkdtempSync(join(root, "test-"));
}

/** Starts a program, and collects what it writes in `output`. */
export function start(test, program, args, env = process.env) {
  const child = spawn(program, args, { env, stdio: ["ignore", "pipe", "pipe"] });
  const closed = once(child, "exit");
  const running = {
    output: "",
    closed,
    async stop(signal = "SIGTERM") {
      child.kill(signal);
      await closed;
    },
  };
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (text) => {
      running.output += text;
    });
  }
  test.after(() => running.stop());
  return running;
}
