// Keys, mouse, touch and gamepads, from the page to the host's X server.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { choose, chord, launch, play, uncover, untilAnnounced, untilHeard, untilText } from "./support/browser.mjs";
import { startDesktop, startHost } from "./support/host.mjs";
import { eventually } from "./support/system.mjs";

const browser = await launch();
after(() => browser.close());

/** A host of 640x360, and a function that waits for just these events to have come since it last did. */
async function startPlaying(t, options) {
  const desktop = await startDesktop(t, [640, 360]);
  const page = await play(t, browser, await startHost(t, { display: desktop.display }), options);
  await untilHeard(page, "offer");
  await uncover(page);
  let seen = desktop.events().length;
  const arrive = async (...events) => {
    await eventually(() => assert.deepEqual(desktop.events().slice(seen), events));
    seen += events.length;
  };
  return { desktop, page, arrive };
}

test("keys, clicks and the wheel arrive", async (t) => {
  // The picture is shown at twice its size, between two bars of 100 pixels.
  const { page, arrive } = await startPlaying(t, { viewport: { width: 1480, height: 720 } });
  for (const key of ["KeyA", "Tab", "F5"]) await page.keyboard.press(key);
  await arrive("+a", "-a", "+Tab", "-Tab", "+F5", "-F5");
  await page.mouse.click(100 + 246, 400);
  await page.mouse.click(1479, 719, { button: "right" });
  await arrive("+1 at 123,200", "-1 at 123,200", "+3 at 639,359", "-3 at 639,359");
  await page.mouse.wheel({ deltaY: 120 });
  await arrive("+5 at 639,359", "-5 at 639,359");
  await eventually(async () =>
    assert.match(await page.$eval("canvas", (it) => it.style.cursor), /image-set.*data:image\/png/),
  );
});

test("held keys and buttons are let go when the page is hidden or loses the focus, and the menu keeps its own", async (t) => {
  const { page, arrive } = await startPlaying(t, { viewport: { width: 640, height: 360 } });
  await page.keyboard.down("ShiftLeft");
  await page.mouse.move(5, 6);
  await page.mouse.down();
  await arrive("+Shift_L", "+1 at 5,6");
  const other = await browser.newPage();
  await other.bringToFront();
  await arrive("-Shift_L", "-1 at 5,6");
  await other.close();
  await page.bringToFront();
  await page.waitForFunction(() => document.hasFocus() && !document.hidden);
  await page.keyboard.up("ShiftLeft");
  await page.mouse.up();

  await page.keyboard.down("ControlLeft");
  await arrive("+Control_L");
  await page.evaluate(() => dispatchEvent(new Event("blur")));
  await arrive("-Control_L");
  await page.evaluate(() => dispatchEvent(new Event("focus")));
  await page.keyboard.up("ControlLeft");

  await chord(page, "KeyM");
  await untilText(page, /Resume/);
  await page.keyboard.press("KeyX");
  await page.keyboard.press("Escape");
  await page.keyboard.press("KeyB");
  await arrive("+Control_L", "+Alt_L", "+Shift_L", "-Control_L", "-Shift_L", "-Alt_L", "+b", "-b");
});

test("a captured mouse moves the pointer by its own movement, and the way out is shown", async (t) => {
  const { desktop, page } = await startPlaying(t, { viewport: { width: 640, height: 360 } });
  const pointerIsAt = (x, y) =>
    eventually(() => assert.match(desktop.run("xdotool", "getmouselocation"), new RegExp(`x:${x} y:${y} `)));
  await page.mouse.move(100, 100);
  await pointerIsAt(100, 100);
  await chord(page, "KeyZ");
  await untilAnnounced(page, "Shift+Z frees");
  desktop.run("xdotool", "mousemove", "300", "200");
  await page.$eval("#stage", (stage) => {
    stage.dispatchEvent(new PointerEvent("pointerrawupdate", { movementX: 3, movementY: -2 }));
  });
  await pointerIsAt(303, 198);
  await chord(page, "KeyZ");
  await page.waitForFunction(() => !document.pointerLockElement);
});

test("this device's clipboard is pasted on the host", async (t) => {
  const { desktop, page } = await startPlaying(t, { viewport: { width: 640, height: 360 } });
  const text = "Grüße, <b>世界</b>\nand a second line";
  await page
    .browserContext()
    .overridePermissions(new URL(page.url()).origin, ["clipboard-read", "clipboard-sanitized-write"]);
  await page.evaluate((text) => navigator.clipboard.writeText(text), text);
  await chord(page, "KeyM");
  await choose(page, "Paste on the host");
  await eventually(() => assert.deepEqual(desktop.events().slice(-4), ["+Shift_L", "+Insert", "-Insert", "-Shift_L"]));
  assert.equal(desktop.run("xclip", "-out", "-selection", "clipboard"), text);
});

/** Runs in the page. It notes the locks that the page asks the browser for. */
function noteLocks() {
  window.locks = [];
  for (const [owner, method] of [
    [navigator.keyboard, "lock"],
    [navigator.wakeLock, "request"],
  ]) {
    owner[method] = async (kind = "keyboard") => void window.locks.push(kind);
  }
}

test("the screen is kept awake, and fullscreen locks the keyboard and shows its way out", async (t) => {
  const { page } = await startPlaying(t, { prepare: noteLocks });
  await chord(page, "KeyF");
  await untilAnnounced(page, "Shift+F leaves");
  assert.deepEqual(await page.evaluate(() => [...new Set(window.locks)]), ["screen", "keyboard"]);
  await chord(page, "KeyF");
  await page.waitForFunction(() => !document.fullscreenElement);
});

test("a finger clicks and drags, and types on the on-screen keyboard", async (t) => {
  const viewport = { width: 640, height: 360, hasTouch: true, isMobile: true };
  const { page, arrive } = await startPlaying(t, { viewport });
  // The fingers land and move within one task, so that no delay can make a tap a long press.
  const touch = (...steps) =>
    page.$eval(
      "#stage",
      (stage, steps) => {
        for (const [type, pointerId, clientX, clientY] of steps) {
          const fields = { pointerType: "touch", pointerId, isPrimary: pointerId === 1, clientX, clientY };
          stage.dispatchEvent(new PointerEvent(`pointer${type}`, fields));
        }
      },
      steps,
    );
  await touch(["down", 1, 50, 60], ["up", 1, 50, 60]);
  await arrive("+1 at 50,60", "-1 at 50,60");
  await touch(["down", 1, 100, 100], ["move", 1, 200, 150], ["up", 1, 200, 150]);
  await arrive("+1 at 100,100", "-1 at 200,150");
  await touch(["down", 1, 70, 80], ["down", 2, 90, 80], ["move", 2, 90, 160], ["up", 2, 90, 160], ["up", 1, 70, 80]);
  await arrive("+4 at 70,80", "-4 at 70,80");
  await page.touchscreen.touchStart(30, 40);
  await arrive("+3 at 30,40", "-3 at 30,40");
  await page.touchscreen.touchEnd();

  await page.$eval("[aria-label='On-screen keyboard']", (button) => button.click());
  for (const code of ["ShiftLeft", "KeyQ", "KeyW"]) await page.tap(`[data-code=${code}]`);
  await arrive("+Shift_L", "+Q", "-Q", "-Shift_L", "+w", "-w");

  // As a trackpad, the finger moves the pointer twice as far as itself, from where the last touch left it.
  await page.$eval("[aria-label^=Menu]", (button) => button.click());
  await choose(page, "Settings");
  await page.select("select[name=touch]", "trackpad");
  await page.$eval("#menu", (menu) => menu.click());
  await touch(["down", 1, 300, 100], ["move", 1, 320, 110], ["up", 1, 320, 110], ["down", 1, 9, 9], ["up", 1, 9, 9]);
  await arrive("+1 at 70,60", "-1 at 70,60");
});

/**
 * Runs in the page, in place of a real gamepad. Each list of buttons in `toHold` is down for one reading, so
 * that no delay can make a press repeat.
 */
function plugInPad() {
  const vibrationActuator = { playEffect: async (_, effect) => window.effects.push(effect), reset: async () => {} };
  window.effects = [];
  window.toHold = [];
  navigator.getGamepads = () => {
    const held = window.toHold.shift() ?? [];
    const buttons = Array.from({ length: 17 }, (_, index) => ({
      pressed: held.includes(index),
      value: Number(held.includes(index)),
    }));
    return [null, null, { index: 2, axes: [0, 0, 0, 0], buttons, vibrationActuator }];
  };
  addEventListener("load", () => dispatchEvent(new Event("gamepadconnected")));
}

test("a gamepad's state is sent, and its chord opens a menu that it can steer", async (t) => {
  const { page } = await startPlaying(t, { viewport: { width: 480, height: 640 }, prepare: plugInPad });
  const press = (...held) =>
    page.evaluate(async (held) => {
      window.toHold.push(held, []);
      while (window.toHold.length > 0) await new Promise((resolve) => setTimeout(resolve));
    }, held);
  const [A, B, RIGHT_TRIGGER, DOWN, RIGHT] = [0, 1, 7, 13, 15];
  const takeSent = () =>
    page.evaluate(() => window.said.splice(0).flatMap(({ input }) => (input?.type === "pad" ? [input] : [])));
  const rest = { type: "pad", index: 0, buttons: 0, sticks: [0, 0, 0, 0], triggers: [0, 0] };
  await press(A, RIGHT_TRIGGER, DOWN);
  assert.deepEqual((await takeSent()).slice(-2), [{ ...rest, buttons: 0x1001, triggers: [0, 1] }, rest]);

  // An X server has no game that rumbles, so the worker's report of one is made up.
  await page.evaluate(() => {
    const data = { type: "rumble", pad: 0, strong: 1, weak: 0.5, milliseconds: 250 };
    window.ports[0].dispatchEvent(new MessageEvent("message", { data }));
  });
  assert.deepEqual(await page.evaluate(() => window.effects), [
    { duration: 250, strongMagnitude: 1, weakMagnitude: 0.5 },
  ]);

  for (const buttons of [[4, 5, 8, 9], [DOWN], [A], [RIGHT], [B], [A]]) await press(...buttons);
  assert.equal(await page.$eval("#menu", (menu) => menu.open), false);
  assert.equal(await page.evaluate(() => JSON.parse(localStorage.settings).megabits), 5);
  assert.deepEqual(await takeSent(), [rest]);
});
