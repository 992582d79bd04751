// The decoder's pool, which the page does not start by itself on a machine with two cores.

import assert from "node:assert/strict";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";

import { launch, open, play, uncover, untilShown, untilText } from "./support/browser.mjs";
import { startDesktop, startHost } from "./support/host.mjs";
import { temporaryFolder } from "./support/system.mjs";

const SIZE = [320, 240];
const PAGE = fileURLToPath(new URL("../../dist", import.meta.url));

const browser = await launch();
after(() => browser.close());

/** Starts a host whose page runs these functions at the start of these files. */
async function startWithPreludes(test, preludes) {
  const folder = temporaryFolder();
  cpSync(PAGE, folder, { recursive: true });
  for (const [name, prelude] of preludes) {
    writeFileSync(join(folder, name), `(${prelude})();${readFileSync(join(folder, name))}`);
  }
  process.env.ONDINE_PAGE_DIR = folder;
  const desktop = await startDesktop(test, SIZE);
  return { desktop, host: await startHost(test, { display: desktop.display }) };
}

function claimFourCores() {
  Object.defineProperty(navigator, "hardwareConcurrency", { value: 4 });
}

test("three threads decode a still screen exactly", async (test) => {
  const { desktop, host } = await startWithPreludes(test, [["picture.worker.js", claimFourCores]]);
  const pixels = desktop.paintNoise([
    [200, 30, 90],
    [10, 140, 250],
  ]);
  const page = await play(test, browser, host, { viewport: { width: SIZE[0], height: SIZE[1] } });
  assert.match(await page.evaluate(() => window.heard.find((it) => it.type === "stream").heading), /3 threads/);
  await uncover(page);
  await untilShown(page, pixels, 0);
});

test("a thread that traps while the decoder waits for it is reported", async (test) => {
  function waitForEver() {
    self.Worker = class extends Worker {
      constructor(...args) {
        super(...args);
        this.addEventListener("message", () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0));
      }
    };
  }
  function trap() {
    const { Instance } = WebAssembly;
    const runThread = () => {
      throw new WebAssembly.RuntimeError("a trap of the test's");
    };
    WebAssembly.Instance = class {
      constructor(...args) {
        this.exports = { ...new Instance(...args).exports, runThread };
      }
    };
  }
  const { host } = await startWithPreludes(test, [
    ["picture.worker.js", claimFourCores],
    ["picture.worker.js", waitForEver],
    ["thread.worker.js", trap],
  ]);
  await untilText(await open(test, browser, host), /The player has stopped.*a trap of the test's/s);
});
