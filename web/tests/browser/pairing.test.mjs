// Who gets the stream, and what the page does when the host refuses it or goes away.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import {
  choose,
  chord,
  enterPin,
  launch,
  open,
  play,
  textOf,
  uncover,
  untilAnnounced,
  untilPlaying,
  untilShown,
  untilText,
} from "./support/browser.mjs";
import { PIN, startDesktop, startHost } from "./support/host.mjs";
import { eventually, PATIENCE_MS } from "./support/system.mjs";

const viewport = { width: 640, height: 360 };
const [ORANGE, BLUE] = [
  [230, 120, 20],
  [20, 60, 200],
];
const browser = await launch();
after(() => browser.close());

async function startOrangeHost(t, options) {
  const desktop = await startDesktop(t, [viewport.width, viewport.height]);
  desktop.paint(ORANGE);
  return { desktop, host: await startHost(t, { display: desktop.display, ...options }) };
}

/** What the host has sent that only a paired browser may have. */
function privateNews(page) {
  const kinds = ["admitted", "offer", "pointer", "stream", "frames", "sound"];
  return page.evaluate((kinds) => window.heard.filter(({ type }) => kinds.includes(type)), kinds);
}

test("a wrong PIN gets nothing, the right one pairs, and a reload needs none", async (t) => {
  const { host } = await startOrangeHost(t);
  const page = await open(t, browser, host, { viewport });
  await enterPin(page, "12");
  await untilText(page, /6 to 32 digits/);
  await enterPin(page, "111111");
  await untilText(page, /That PIN is wrong/);
  assert.deepEqual(await privateNews(page), []);
  assert.doesNotMatch(host.run("peers"), /Chrome/);

  await enterPin(page, `${PIN.slice(0, 3)} ${PIN.slice(3)}`);
  await untilPlaying(page);
  assert.match(host.run("peers"), /Chrome-on-Linux/);

  await page.reload();
  await uncover(page);
  await untilShown(page, () => ORANGE, 0);
  const key = await page.evaluate(async () => {
    const result = (request) =>
      new Promise((resolve) => request.addEventListener("success", () => resolve(request.result)));
    const database = await result(indexedDB.open("ondine"));
    const { privateKey } = await result(database.transaction("pairing").objectStore("pairing").get("keys"));
    return crypto.subtle.exportKey("pkcs8", privateKey).catch((error) => error.name);
  });
  assert.match(key, /^Invalid(Access|State)Error$/);
});

test("a removed browser loses the picture, and gets nothing until it pairs again", async (t) => {
  const { host } = await startOrangeHost(t);
  const page = await play(t, browser, host, { viewport });
  host.run("peers", "remove", "Chrome-on-Linux");
  await untilText(page, /has removed this browser/);
  await page.$eval("#gate", (gate) => gate.remove());
  await untilShown(page, () => [0, 0, 0], 0);

  await page.reload();
  await untilText(page, /Pairing is closed/);
  await enterPin(page, PIN);
  await page.waitForSelector("#gate .warning");
  assert.deepEqual(await privateNews(page), []);

  const [pin] = host.run("peers", "add").match(/\d{3} ?\d{3,}/);
  // The host notices the new PIN in its own time. Each try waits for its answer, since a browser stops a page
  // that changes its address too often.
  await eventually(async () => {
    await page.evaluate((pin) => location.assign(`#pin=${pin}`), pin.replace(" ", ""));
    await page.waitForFunction(() => !location.hash && document.querySelector("#gate .primary").textContent === "Pair");
    assert.ok(await page.$eval("#gate", (gate) => gate.hidden));
  });
  await untilPlaying(page);
  await eventually(() => assert.equal(page.url(), host.url));
});

test("the page reconnects by itself to a host that quit, and to one that was killed", async (t) => {
  const { desktop, host } = await startOrangeHost(t);
  const page = await play(t, browser, host, { viewport });
  for (const [signal, notice, colour] of [
    ["SIGTERM", /The host has quit|Reconnecting/, BLUE],
    ["SIGKILL", /Lost the host/, ORANGE],
  ]) {
    await host.process.stop(signal);
    await untilText(page, notice);
    desktop.paint(colour);
    await host.start();
    await untilShown(page, () => colour, 0);
  }
  await chord(page, "KeyQ");
  await untilText(page, /Disconnected/);
  await choose(page, "Connect again");
  await untilShown(page, () => ORANGE, 0);
});

test("the names of apps stay text, and an app starts and ends", async (t) => {
  const [runs, fails] = ["<img src=x onerror=alert(1)>", "</p><script>alert(2)</script>&amp;"];
  const settings = `[apps."${runs}"]\ncommand = ["sleep", "300"]\n[apps."${fails}"]\ncommand = ["false"]\n`;
  const { host } = await startOrangeHost(t, { settings });
  const page = await play(t, browser, host, { viewport });
  const countMarkup = () => page.$$eval("body img, body script", (elements) => elements.length);
  const markup = await countMarkup();
  const chooseApp = async (name) => {
    await chord(page, "KeyM");
    await choose(page, "Apps");
    await choose(page, name);
  };
  const untilRunning = (names) =>
    eventually(async () => {
      const { apps } = await page.evaluate(() => window.heard.findLast(({ type }) => type === "offer"));
      assert.deepEqual(
        apps.filter((app) => app.runs).map((app) => app.name),
        names,
      );
    });

  await chooseApp(fails);
  await untilAnnounced(page, `${fails} failed: it exited with status 1`);
  assert.equal(await countMarkup(), markup);
  await chooseApp(runs);
  await untilRunning([runs]);
  await chooseApp(runs);
  assert.equal(await page.$eval("#menu h1", (title) => title.textContent), runs);
  assert.equal(await countMarkup(), markup);
  await choose(page, "End it");
  await untilRunning([]);
});

test("the page pairs under the name localhost, though the host has only IPv4", async (t) => {
  const host = await startHost(t, { args: ["--source", "demo", "--size", "320x180"] });
  const page = await browser.newPage();
  t.after(() => page.close());
  await page.goto(`${host.url.replace("127.0.0.1", "localhost")}#pin=${PIN}`, { timeout: PATIENCE_MS });
  await eventually(() => assert.match(host.run("peers"), /Chrome-on-Linux +browser/));
});

test("a browser that lacks something is told what", async (t) => {
  const host = await startHost(t, { args: ["--source", "demo"] });
  const page = await open(t, browser, host, { prepare: () => delete window.WebTransport });
  await untilText(page, /cannot play[\s\S]*WebTransport/);
  assert.doesNotMatch(await textOf(page), /canvas|WebAssembly/);
});
