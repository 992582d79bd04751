// Measures the browser player beside the native one, on the same host.
//
//     ONDINE=target/release/ondine node web/tests/browser/measure.mjs CLIP --bitrate 10M
//     ONDINE=target/release/ondine node web/tests/browser/measure.mjs --keys target/debug/examples/key_to_pixel
//
// The first loops a short clip at 720p, and gives the frame rate and the time from capture to the call that presents.
// Its options go to the host.
// The second gives the time from a key press to a changed pixel of an X server, which includes the browser's
// GPU work and its compositor.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { launch, play, shownFrames } from "./support/browser.mjs";
import { ffmpeg } from "./support/clips.mjs";
import { isolated, ONDINE, startDisplay, startHost } from "./support/host.mjs";
import { start, temporaryFolder } from "./support/system.mjs";

const [width, height] = [1280, 720];
const [WARM_UP_SECONDS, SECONDS, TRACED_SECONDS] = [3, 10, 3];
const STAGES = ["encode", "network", "decode", "present"];

const cleanUps = [];
const run = { after: (cleanUp) => cleanUps.unshift(cleanUp) };

/** Each frame has its stages in milliseconds. */
function report(player, frames) {
  const at = (share, time) =>
    frames
      .map(time)
      .sort((a, b) => a - b)
      [Math.floor(share * frames.length)].toFixed(1);
  const latency = (frame) => STAGES.reduce((sum, stage) => sum + frame[stage], 0);
  const megabits = (8e-6 * frames.reduce((sum, frame) => sum + frame.bytes, 0)) / SECONDS;
  const stages = STAGES.map((stage) => `${stage} ${at(0.5, (frame) => frame[stage])}`).join(", ");
  console.log(`${player}: ${(frames.length / SECONDS).toFixed(1)} fps, ${megabits.toFixed(1)} Mbit/s`);
  console.log(`  latency p50 ${at(0.5, latency)} ms, p99 ${at(0.99, latency)} ms; median ${stages}`);
}

function startNative(host, display, args) {
  const [pin] = host.run("peers", "add").match(/\d{3} ?\d{3,}/);
  const words = ["play", new URL(host.url).host, "--pin", pin, "--backend", "cpu", "--mute", ...args];
  return start(run, ONDINE, words, isolated(display));
}

async function measureClip(clip, args) {
  // Decoding a losslessly packed clip would take the host a whole core.
  const source = ffmpeg(["-i", clip, "-s", `${width}x${height}`, "-pix_fmt", "yuv420p"], "clip.y4m");
  const host = await startHost(run, { args: ["--source", source, "--loop", ...args] });
  const browser = await launch();
  run.after(() => browser.close());
  const page = await play(run, browser, host, { viewport: { width, height } });
  const from = Date.now() + 1000 * WARM_UP_SECONDS;
  await sleep(1000 * (WARM_UP_SECONDS + SECONDS + 0.5));
  const frames = await shownFrames(page);
  report(
    "Chromium",
    frames.filter(({ shownAt }) => shownAt >= from && shownAt < from + 1000 * SECONDS),
  );
  // A frame that is drawn on the canvas reaches the screen only if the compositor keeps up.
  await page.tracing.start({ categories: ["viz"] });
  await sleep(1000 * TRACED_SECONDS);
  await page.evaluate(() => window.ports[0].postMessage({ type: "leave" }));
  const { traceEvents } = JSON.parse(Buffer.from(await page.tracing.stop()));
  const swaps = traceEvents.filter(({ name }) => name === "Display::DrawAndSwap").map(({ ts }) => ts);
  console.log(
    `  composited ${((1e6 * (swaps.length - 1)) / (Math.max(...swaps) - Math.min(...swaps))).toFixed(1)} fps`,
  );
  await page.goto("about:blank");

  const file = join(temporaryFolder(), "stats.json");
  const display = await startDisplay(run, [width, height]);
  await startNative(host, display, ["--duration", `${WARM_UP_SECONDS + SECONDS}`, "--stats", file]).closed;
  const all = JSON.parse(readFileSync(file, "utf8")).frames;
  const warm = all.filter(
    ({ number }) => number >= (all.at(-1).number * WARM_UP_SECONDS) / (WARM_UP_SECONDS + SECONDS),
  );
  const inMilliseconds = (frame) => Object.fromEntries(STAGES.map((stage) => [stage, frame[`${stage}_us`] / 1000]));
  report(
    "Native",
    warm.map((frame) => ({ ...frame, ...inMilliseconds(frame) })),
  );
}

async function measureKeys(keyToPixel) {
  const [game, user] = [await startDisplay(run, [width, height]), await startDisplay(run, [width, height])];
  const host = await startHost(run, { display: game });
  const press = async (player) => {
    const presses = start(run, keyToPixel, [game, user]);
    await presses.closed;
    console.log(`${player}: ${presses.output.trim()}`);
  };
  // With no window manager to make it fullscreen, a window is given the screen's size.
  const args = ["--kiosk", "--window-position=0,0", `--window-size=${width + 1},${height + 1}`];
  const options = { headless: false, defaultViewport: null, ignoreDefaultArgs: ["--enable-automation"] };
  const browser = await launch("chromium", { args, env: isolated(user), ...options });
  run.after(() => browser.close());
  const page = await play(run, browser, host);
  await press("Chromium");
  await page.goto("about:blank");
  startNative(host, user, []);
  await press("Native");
}

const [first, ...rest] = process.argv.slice(2);
try {
  await (first === "--keys" ? measureKeys(rest[0]) : measureClip(first, rest));
} finally {
  for (const cleanUp of cleanUps) await cleanUp();
}
