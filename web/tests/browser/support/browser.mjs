// Driving the page in the Chromium or the Firefox that is on the PATH.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";

import { PNG } from "pngjs";
import puppeteer from "puppeteer-core";

import { PIN } from "./host.mjs";
import { eventually, PATIENCE_MS } from "./system.mjs";

export function launch(name = "chromium", { args = [], ...options } = {}) {
  const executablePath = execFileSync("sh", ["-c", 'command -v "$0"', name], { encoding: "utf8" }).trim();
  const common = { executablePath, acceptInsecureCerts: true, timeout: PATIENCE_MS, ...options };
  if (name !== "chromium") return puppeteer.launch({ browser: "firefox", args, ...common });
  const flags = ["--disable-component-update", "--enable-unsafe-swiftshader", "--ignore-certificate-errors", ...args];
  // Chromium does not start as root with its sandbox.
  if (process.getuid() === 0) flags.push("--no-sandbox");
  return puppeteer.launch({ args: flags, ...common });
}

/**
 * Runs in the page. It keeps what the workers say in `heard`, what they are told in `said`, and the text of
 * every passing notice in `announced`, since a slow machine could miss one on the screen.
 */
function eavesdrop() {
  Object.assign(window, { heard: [], said: [], ports: [], announced: [] });
  new MutationObserver((changes) => {
    const added = changes
      .filter(({ target }) => target.matches?.("#notices > div"))
      .flatMap((it) => [...it.addedNodes]);
    window.announced.push(...added.map((notice) => notice.textContent));
  }).observe(document, { childList: true, subtree: true });
  window.MessageChannel = class extends MessageChannel {
    constructor() {
      super();
      window.ports.push(this.port1);
      this.port1.addEventListener("message", ({ data }) => window.heard.push(data));
    }
  };
  const post = MessagePort.prototype.postMessage;
  MessagePort.prototype.postMessage = function (message, ...rest) {
    window.said.push(message);
    post.call(this, message, ...rest);
  };
}

/** Opens the host's page. The test fails if the page has an error, or loads anything from elsewhere. */
export async function open(test, browser, host, { viewport, prepare, presenter, pin } = {}) {
  const page = await browser.newPage();
  const faults = [];
  page.setDefaultTimeout(PATIENCE_MS);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on(
    "console",
    (message) => /Content.Security|WebGL: INVALID|GL_INVALID/.test(message.text()) && faults.push(message.text()),
  );
  page.on(
    "request",
    (request) => /^http/.test(request.url()) && !request.url().startsWith(host.url) && faults.push(request.url()),
  );
  test.after(async () => {
    await page.close();
    if (faults.length > 0) {
      // A hook that threw would keep the later ones from stopping their processes.
      console.error("faults in the page:", faults);
      process.exitCode = 1;
    }
  });
  if (viewport) await page.setViewport(viewport);
  await page.evaluateOnNewDocument(eavesdrop);
  if (prepare) await page.evaluateOnNewDocument(prepare);
  await page.goto(host.url + (presenter ? `?presenter=${presenter}` : "") + (pin ? `#pin=${pin}` : ""));
  return page;
}

export async function enterPin(page, pin) {
  await page.waitForSelector("input[name=pin]", { visible: true });
  await page.type("input[name=pin]", pin);
  await page.keyboard.press("Enter");
}

/** Opens the page, pairs, and waits for the first picture. */
export async function play(test, browser, host, options) {
  const page = await open(test, browser, host, options);
  await enterPin(page, PIN);
  await untilPlaying(page);
  return page;
}

/** Waits for a picture in its place, and for the pairing to be stored, which a reload could cut short. */
export async function untilPlaying(page) {
  await eventually(async () => assert.ok((await shownFrames(page)).length > 0, await textOf(page)));
  await untilHeard(page, "placed");
  await eventually(async () => assert.ok(await page.evaluate(isPairingStored)));
}

/** Runs in the page. */
async function isPairingStored() {
  const result = (request) =>
    new Promise((resolve) => request.addEventListener("success", () => resolve(request.result)));
  const database = await result(indexedDB.open("ondine"));
  const count = await result(database.transaction("pairing").objectStore("pairing").count("host"));
  database.close();
  return count > 0;
}

export function untilHeard(page, type) {
  const hasHeard = (type) => window.heard.some((message) => message.type === type);
  return eventually(async () => assert.ok(await page.evaluate(hasHeard, type), `no worker has said "${type}"`));
}

export function untilAnnounced(page, text) {
  return eventually(async () => {
    const notices = await page.evaluate(() => window.announced.join("\n"));
    assert.ok(notices.includes(text), `"${text}" is not among the notices: ${notices}`);
  });
}

export function shownFrames(page) {
  return page.evaluate(() => window.heard.flatMap((message) => message.frames ?? []));
}

export function textOf(page) {
  // biome-ignore lint/performance/useDomNodeTextContent: only the text that is shown counts.
  return page.evaluate(() => document.body.innerText);
}

export function untilText(page, pattern) {
  return eventually(async () => assert.match(await textOf(page), pattern));
}

export async function chord(page, key) {
  const modifiers = ["Control", "Alt", "Shift"];
  for (const modifier of modifiers) await page.keyboard.down(modifier);
  await page.keyboard.press(key);
  for (const modifier of modifiers) await page.keyboard.up(modifier);
}

/** Clicks the row of the menu, or of the page in front, whose title is `title`. */
export function choose(page, title) {
  // The row is found and clicked in one task, since news from the host makes the menu's rows anew.
  const click = (title) => {
    const label = [...document.querySelectorAll(".row bdi")].find((it) => it.offsetParent && it.textContent === title);
    if (!label) return false;
    const row = label.closest(".row");
    row.scrollIntoView({ block: "nearest" });
    const { x, y, width, height } = row.getBoundingClientRect();
    if (!row.contains(document.elementFromPoint(x + width / 2, y + height / 2))) return false;
    row.click();
    return true;
  };
  return eventually(async () => assert.ok(await page.evaluate(click, title), `no row "${title}" can be clicked`));
}

/** What the user sees, in device pixels. */
export async function screenshot(page) {
  const { width, height, data } = PNG.sync.read(
    Buffer.from(await page.screenshot({ optimizeForSpeed: page.browser().protocol === "cdp" || undefined })),
  );
  return { width, height, at: (x, y) => [...data.subarray(4 * (y * width + x), 4 * (y * width + x) + 3)] };
}

/** Waits until every pixel of the window is within `tolerance` code values of `expected(x, y)`. */
export function untilShown(page, expected, tolerance) {
  return eventually(async () => {
    const { width, height, at } = await screenshot(page);
    for (let y = 0; y < height; y++) {
      for (let x = 0; x < width; x++) {
        const [shown, wanted] = [at(x, y), expected(x, y)];
        if (shown.every((value, index) => Math.abs(value - wanted[index]) <= tolerance)) continue;
        assert.fail(`the pixel at ${x},${y} is ${shown} and not ${wanted}. The page says: ${await textOf(page)}`);
      }
    }
  });
}

/** Takes the toolbar and the notices off the picture, to spare a test the wait for them to go. */
export function uncover(page) {
  return page.evaluate(() => {
    for (const element of document.querySelectorAll("#toolbar, #notices")) element.style.display = "none";
  });
}
