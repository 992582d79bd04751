// The page, served by the Windows build under Wine. `scripts/test-windows` runs this.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";

import { launch, play, screenshot, untilAnnounced, untilHeard } from "../support/browser.mjs";
import { isolated, PIN, startDisplay } from "../support/host.mjs";
import { eventually, start } from "../support/system.mjs";

const REPOSITORY = fileURLToPath(new URL("../../../../", import.meta.url));
const BUILD = process.env.ONDINE_WINDOWS_BUILD ?? assert.fail("run this with scripts/test-windows");
/** The colours of the stand-in game. */
const TEAL = [20, 140, 160];
const ORANGE = [240, 130, 10];

const browser = await launch();
after(() => browser.close());

/** A Windows machine with a screen of this size, and the stand-in game on it. */
async function startWindows(t, size) {
  const env = {};
  // Hooks run in the order in which they are added, and Wine should end before its display.
  t.after(() => {
    if (env.WINEPREFIX) for (const option of ["--kill", "--wait"]) spawnSync("wineserver", [option], { env });
  });
  Object.assign(env, isolated(await startDisplay(t, size)));
  const folder = env.HOME;
  env.WINEPREFIX = join(folder, "wine");
  env.WINEDEBUG = "-all";
  env.WINEDLLOVERRIDES = "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=";
  env.ONDINE_PAGE_DIR = `Z:${join(REPOSITORY, "web/dist")}`;
  execFileSync(join(REPOSITORY, "scripts/wine-prefix"), [env.WINEPREFIX]);
  const program = join(folder, "game.exe");
  execFileSync("x86_64-w64-mingw32-gcc", [
    join(REPOSITORY, "tests/wine/game.c"),
    "-municode",
    "-lgdi32",
    "-o",
    program,
  ]);
  const run = (...words) => start(t, "wine", words, env);
  const game = run(program);
  const gamePrints = (pattern) => eventually(() => assert.match(game.output, pattern));
  await gamePrints(/ready/);
  return { run, gamePrints };
}

test("a Windows host's window is shown, and a key and a click arrive", async (t) => {
  const { run, gamePrints } = await startWindows(t, [640, 360]);
  const words = ["host", "--web", "--backend", "cpu", "--listen", "127.0.0.1:0", "--pin", PIN];
  const host = run(join(BUILD, "ondine.exe"), ...words);
  const [url] = await eventually(() => host.output.match(/https:\/\/127\.0\.0\.1:\d+\//) ?? assert.fail(host.output));
  const page = await play(t, browser, { url }, { viewport: { width: 640, height: 360 } });
  const shows = (colour) => eventually(async () => assert.deepEqual((await screenshot(page)).at(20, 150), colour));
  await untilHeard(page, "offer");
  await shows(TEAL);
  await page.mouse.click(123, 200);
  await gamePrints(/button left at 123,200/);
  // Wine has no loopback.
  await untilAnnounced(page, "cannot capture its sound");
  await page.keyboard.press("KeyO");
  await gamePrints(/key down 18 as 4f/);
  await shows(ORANGE);
});
