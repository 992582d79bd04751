// Firefox has a WebTransport, a WebGL and workers of its own.

import assert from "node:assert/strict";
import { test } from "node:test";

import { launch, play, uncover, untilShown } from "./support/browser.mjs";
import { startDesktop, startHost } from "./support/host.mjs";
import { eventually } from "./support/system.mjs";

test("Firefox pairs, shows the exact picture, sends a key, and needs no PIN after a reload", async (t) => {
  const desktop = await startDesktop(t, [640, 360]);
  const pixel = desktop.paintNoise([
    [250, 245, 230],
    [180, 20, 90],
  ]);
  const host = await startHost(t, { display: desktop.display });
  const browser = await launch("firefox-esr");
  const page = await play(t, browser, host, { viewport: { width: 640, height: 360 } }).finally(() =>
    t.after(() => browser.close()),
  );
  await uncover(page);
  await untilShown(page, pixel, 0);
  assert.match(host.run("peers"), /Firefox-on-Linux/);
  await page.keyboard.press("a");
  await eventually(() => assert.deepEqual(desktop.events(), ["+a", "-a"]));

  await page.reload();
  await uncover(page);
  await untilShown(page, pixel, 0);
});
