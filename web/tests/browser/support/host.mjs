// A real `ondine host --web` on loopback, and an X server for it to share.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

import { eventually, start, temporaryFolder } from "./system.mjs";

export const PIN = "482913";
export const ONDINE = process.env.ONDINE ?? fileURLToPath(new URL("../../../../target/debug/ondine", import.meta.url));

/** An environment that leads to no desktop, bus or sound server of the machine's own. */
export function isolated(display) {
  const { PATH, ONDINE_PAGE_DIR } = process.env;
  const folder = temporaryFolder();
  return { PATH, ONDINE_PAGE_DIR, HOME: folder, XDG_RUNTIME_DIR: folder, DISPLAY: display };
}

export async function startHost(test, { args = [], display, settings } = {}) {
  const folder = temporaryFolder();
  if (settings) writeFileSync(join(folder, "settings.toml"), settings);
  const env = isolated(display);
  const host = {
    url: undefined,
    process: undefined,
    /** Runs another command of `ondine` on the host's config folder. */
    run: (...words) =>
      execFileSync(ONDINE, [...words, "--config-dir", folder], { env, encoding: "utf8", stdio: "pipe" }),
    /** A second start is on the same port, and takes no PIN. */
    async start() {
      const own = host.url ? ["--listen", new URL(host.url).host] : ["--listen", "127.0.0.1:0", "--pin", PIN];
      const words = ["host", "--web", "--backend", "cpu", "--config-dir", folder, ...own, ...args];
      host.process = start(test, ONDINE, words, env);
      host.url = await eventually(() => {
        const [url] = host.process.output.match(/https:\/\/127\.0\.0\.1:\d+\//) ?? assert.fail(host.process.output);
        return url;
      });
    },
  };
  await host.start();
  return host;
}

export async function startDisplay(test, [width, height]) {
  const server = start(test, "Xvfb", ["-displayfd", "1", "-noreset", "-screen", "0", `${width}x${height}x24`]);
  return `:${await eventually(() => (server.output.match(/^(\d+)\n/m) ?? assert.fail(server.output))[1])}`;
}

/** An X server whose bare screen can be painted, and which notes the input that reaches it. */
export async function startDesktop(test, size) {
  const display = await startDisplay(test, size);
  const env = isolated(display);
  const run = (program, ...args) => execFileSync(program, args, { env, encoding: "utf8" });
  const xev = start(test, "stdbuf", ["-oL", "xev", "-root", "-event", "keyboard", "-event", "button"], env);
  await eventually(() => assert.match(run("xwininfo", "-root", "-events"), /KeyRelease/));
  const hex = (colour) => `#${Buffer.from(colour).toString("hex")}`;
  return {
    display,
    run,
    paint: (colour) => run("xsetroot", "-solid", hex(colour)),

    /** Covers the screen with noise in two colours, which no lossy picture gets right, and gives its pixels. */
    paintNoise(colours) {
      const [width, height] = size;
      let seed = 1;
      const bytes = Array.from({ length: (width * height) / 8 }, () => {
        seed = (seed * 48271) % 0x7fffffff;
        return seed & 255;
      });
      const file = join(temporaryFolder(), "noise.xbm");
      const body = bytes.map((byte) => `0x${byte.toString(16).padStart(2, "0")}`).join(",\n");
      writeFileSync(
        file,
        `#define n_width ${width}\n#define n_height ${height}\nstatic char n_bits[] = {\n${body}};\n`,
      );
      run("xsetroot", "-bitmap", file, "-bg", hex(colours[0]), "-fg", hex(colours[1]));
      return (x, y) => colours[(bytes[(y * width + x) >> 3] >> (x & 7)) & 1];
    },

    /** Such as `+a` and `-a` for a key, and `+1 at 10,20` for a button. A held key's repeats are left out. */
    events() {
      const pattern =
        /(Key|Button)(Press|Release) event.*\n.*time (\d+),.*root:\((\d+,\d+)\).*\n.*(?:keysym \w+, (\w+)|button (\d+))/g;
      const all = [...xev.output.matchAll(pattern)].map(([, , kind, time, place, key, button]) => ({
        sign: kind === "Press" ? "+" : "-",
        name: key ?? `${button} at ${place}`,
        time: key && time,
      }));
      // X repeats a key as a release and a press at the same time.
      const repeats = (a, b) => a?.sign === "-" && b?.sign === "+" && a.name === b.name && a.time && a.time === b.time;
      const real = all.filter((it, index) => !repeats(it, all[index + 1]) && !repeats(all[index - 1], it));
      return real.map(({ sign, name }) => sign + name);
    },
  };
}
