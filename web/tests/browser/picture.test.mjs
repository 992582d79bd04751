// What the user sees of a host's screen, read from screenshots.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { choose, chord, launch, play, uncover, untilShown, untilText } from "./support/browser.mjs";
import { startDesktop, startHost } from "./support/host.mjs";
import { eventually } from "./support/system.mjs";

const [WIDTH, HEIGHT] = [320, 180];
const INKS = [
  [250, 245, 230],
  [180, 20, 90],
];
const browser = await launch();
after(() => browser.close());

async function startPlaying(t, viewport, args) {
  const desktop = await startDesktop(t, [WIDTH, HEIGHT]);
  const page = await play(t, browser, await startHost(t, { display: desktop.display, args }), {
    viewport,
    presenter: "webgl",
  });
  await uncover(page);
  return { desktop, page };
}

async function changeSetting(page, name, value) {
  await chord(page, "KeyM");
  await choose(page, "Settings");
  await page.select(`select[name=${name}]`, value);
  await chord(page, "KeyM");
}

test("the host's colours are shown within two code values when it subsamples them", async (t) => {
  const { desktop, page } = await startPlaying(t, { width: WIDTH, height: HEIGHT }, ["--chroma", "420"]);
  for (const colour of [
    [255, 0, 0],
    [0, 255, 0],
    [0, 0, 255],
    [255, 255, 255],
    [0, 0, 0],
    [200, 130, 40],
  ]) {
    desktop.paint(colour);
    await untilShown(page, () => colour, 2);
  }
});

test("a still screen turns exact, at any pixel ratio, and again after the GPU's context is lost", async (t) => {
  const { desktop, page } = await startPlaying(t, { width: WIDTH, height: HEIGHT });
  const pixel = desktop.paintNoise(INKS);
  await untilShown(page, pixel, 0);
  await page.setViewport({ width: WIDTH / 2, height: HEIGHT / 2 + 11, deviceScaleFactor: 2 });
  const between = (x, y) => (y >= 10 && y < HEIGHT + 10 ? pixel(x, y - 10) : [0, 0, 0]);
  await untilShown(page, between, 0);

  const worker = page.workers().find((worker) => worker.url().endsWith("picture.worker.js"));
  await worker.evaluate(() => {
    const { flush } = WebGL2RenderingContext.prototype;
    WebGL2RenderingContext.prototype.flush = function () {
      WebGL2RenderingContext.prototype.flush = flush;
      const loss = this.getExtension("WEBGL_lose_context");
      self.wasRestored = new Promise((resolve) =>
        this.canvas.addEventListener("webglcontextrestored", () => resolve(true)),
      );
      this.canvas.addEventListener("webglcontextlost", () => setTimeout(() => loss.restoreContext()));
      loss.loseContext();
    };
  });
  desktop.paintNoise(INKS.toReversed());
  await untilShown(page, (x, y) => INKS[1 - INKS.indexOf(between(x, y))] ?? [0, 0, 0], 0);
  assert.equal(await worker.evaluate(() => self.wasRestored), true);

  await chord(page, "KeyS");
  await untilText(page, /320x180 RGB 8-bit[\s\S]*100% exact/);
});

test("frames that come while the decoder is held up are dropped, and the picture ends exact", async (t) => {
  const { desktop, page } = await startPlaying(t, { width: WIDTH, height: HEIGHT });
  const { client } = page.workers().find((worker) => worker.url().endsWith("picture.worker.js"));
  const dropped = () => page.evaluate(() => window.heard.findLast(({ type }) => type === "link").figures.dropped);
  const before = await eventually(dropped);
  await client.send("Debugger.enable");
  await client.send("Debugger.pause");
  let shade = 0;
  await eventually(async () => {
    desktop.paint([shade++, 0, 0]);
    assert.ok((await dropped()) >= before + 10);
  });
  const pixel = desktop.paintNoise(INKS);
  await client.send("Debugger.disable");
  await untilShown(page, pixel, 0);
});

/** The taps of a Catmull-Rom filter for one target pixel, as pairs of an index and a weight. */
function taps(target, ratio, count) {
  const centre = (target + 0.5) * ratio - 0.5;
  const weight = (d) => (d < 1 ? 1.5 * d ** 3 - 2.5 * d ** 2 + 1 : -0.5 * d ** 3 + 2.5 * d ** 2 - 4 * d + 2);
  const near = Array.from({ length: count }, (_, index) => [index, Math.abs(index - centre) / Math.max(ratio, 1)]);
  const all = near.filter(([, d]) => d < 2).map(([index, d]) => [index, weight(d)]);
  const total = all.reduce((sum, [, weight]) => sum + weight, 0);
  return all.map(([index, weight]) => [index, weight / total]);
}

test("scaling is Catmull-Rom both ways, and a setting reaches the host and is remembered", async (t) => {
  const { desktop, page } = await startPlaying(t, { width: WIDTH, height: HEIGHT });
  // These leave room for the filter's overshoot.
  const pixel = desktop.paintNoise([
    [190, 70, 128],
    [70, 190, 100],
  ]);
  for (const scale of [1.5, 0.6]) {
    const [width, height] = [WIDTH * scale, HEIGHT * scale];
    await page.setViewport({ width, height });
    const across = Array.from({ length: width }, (_, x) => taps(x, 1 / scale, WIDTH));
    const down = Array.from({ length: height }, (_, y) => taps(y, 1 / scale, HEIGHT));
    const scaled = (x, y) => {
      const sum = [0, 0, 0];
      for (const [row, vertical] of down[y]) {
        for (const [column, horizontal] of across[x]) {
          for (const index of [0, 1, 2]) sum[index] += vertical * horizontal * pixel(column, row)[index];
        }
      }
      return sum;
    };
    await untilShown(page, scaled, 1);
  }
  await page.setViewport({ width: WIDTH, height: HEIGHT });
  await changeSetting(page, "chroma", "420");
  await chord(page, "KeyS");
  await untilText(page, /320x180 4:2:0.*WebGL/);
  await page.reload();
  await untilText(page, /320x180 4:2:0/);
});
