// Files of every kind of picture, and with sound. What they should look like is worked out here from the
// standards, and not by the code under test.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { launch, open, play, uncover, untilShown } from "./support/browser.mjs";
import { ffmpeg } from "./support/clips.mjs";
import { PIN, startHost } from "./support/host.mjs";
import { eventually } from "./support/system.mjs";

/** Odd sides leave half a chroma sample at each edge. */
const [WIDTH, HEIGHT] = [97, 55];
const MATRICES = { bt709: [0.2126, 0.0722], smpte170m: [0.299, 0.114], bt2020nc: [0.2627, 0.0593] };
const SITES = { left: [0, 0.5], center: [0.5, 0.5], topleft: [0, 0] };
const FORMATS = [
  { pixels: "yuv420p", depth: 8, halved: [1, 1], matrix: "bt709", site: "left" },
  { pixels: "yuv420p", depth: 8, halved: [1, 1], matrix: "smpte170m", site: "center", isFull: true },
  { pixels: "yuv444p", depth: 8, matrix: "smpte170m", turns: true },
  { pixels: "yuv422p10le", depth: 10, halved: [1, 0], matrix: "bt709", site: "left" },
  { pixels: "yuv444p12le", depth: 12, matrix: "bt2020nc", isFull: true },
  { pixels: "gray", depth: 8, isFull: true },
  { pixels: "gbrp16le", depth: 16, isFull: true },
  { pixels: "yuv420p10le", depth: 10, halved: [1, 1], matrix: "bt2020nc", site: "topleft", isPq: true },
];

const browser = await launch();
after(() => browser.close());

const clamp = (value, most = 1) => Math.min(Math.max(value, 0), most);

/** Planes of noise. Chroma keeps near neutral, so that few colours are clipped. */
function makePlanes({ pixels, depth, halved = [0, 0] }) {
  let seed = 7;
  return Array.from({ length: pixels === "gray" ? 1 : 3 }, (_, index) => {
    const [width, height] = [WIDTH, HEIGHT].map((side, axis) =>
      index > 0 && halved[axis] ? Math.ceil(side / 2) : side,
    );
    const spread = index > 0 && pixels.startsWith("yuv") ? 0.25 : 1;
    const samples = (depth > 8 ? Uint16Array : Uint8Array).from({ length: width * height }, () => {
      seed = (seed * 48271) % 0x7fffffff;
      return (0.5 + spread * (seed / 0x7fffffff - 0.5)) * 2 ** depth;
    });
    return { samples, at: (x, y) => samples[clamp(y, height - 1) * width + clamp(x, width - 1)] };
  });
}

/** R, G and B from 0 to 1, by ITU-T H.273. */
function signal({ pixels, depth, halved = [0, 0], matrix, site, isFull }, planes, x, y) {
  const [most, unit] = [2 ** depth - 1, 2 ** (depth - 8)];
  if (pixels.startsWith("gbr")) return [2, 0, 1].map((plane) => planes[plane].at(x, y) / most);
  const luma = isFull ? planes[0].at(x, y) / most : (planes[0].at(x, y) / unit - 16) / 219;
  if (pixels === "gray") return [luma, luma, luma];
  const [u, v] = [x, y].map((at, axis) => (halved[axis] ? (at - SITES[site][axis]) / 2 : at));
  const [cb, cr] = planes.slice(1).map(({ at }) => {
    const blend = (place, value) =>
      value(Math.floor(place)) +
      (place - Math.floor(place)) * (value(Math.floor(place) + 1) - value(Math.floor(place)));
    return (blend(v, (row) => blend(u, (column) => at(column, row))) - 128 * unit) / (isFull ? most : 224 * unit);
  });
  const [kr, kb] = MATRICES[matrix];
  const [red, blue] = [luma + 2 * (1 - kr) * cr, luma + 2 * (1 - kb) * cb];
  return [red, (luma - kr * red - kb * blue) / (1 - kr - kb), blue].map((value) => clamp(value));
}

/** HDR10 as docs/player.md says that it is shown. */
function toneMapped(rgb) {
  const light = rgb.map((value) => {
    const root = value ** (32 / 2523);
    return (Math.max(root - 107 / 128, 0) / (2413 / 128 - (2392 / 128) * root)) ** (16384 / 2610) * (10000 / 203);
  });
  const toBt709 = [
    [1.6605, -0.5876, -0.0728],
    [-0.1246, 1.1329, -0.0083],
    [-0.0182, -0.1006, 1.1187],
  ];
  const shown = toBt709.map((row) => row.reduce((sum, factor, index) => sum + factor * light[index], 0));
  const peak = Math.max(...shown);
  const gain = peak > 0.5 ? (1 - 0.25 / peak) / peak : 1;
  return shown
    .map((value) => clamp(value * gain))
    .map((it) => (it <= 0.0031308 ? 12.92 * it : 1.055 * it ** (1 / 2.4) - 0.055));
}

for (const format of FORMATS) {
  test(`a file is shown rightly: ${JSON.stringify(format)}`, async (t) => {
    const { pixels, matrix, site, isFull, isPq, turns } = format;
    const planes = makePlanes(format);
    const tags = [
      `-color_range ${isFull ? "pc" : "tv"}`,
      matrix && `-colorspace ${matrix}`,
      site && `-chroma_sample_location ${site}`,
      isPq ? "-color_primaries bt2020 -color_trc smpte2084" : "-color_primaries bt709 -color_trc bt709",
    ]
      .filter(Boolean)
      .join(" ");
    const raw = `-f rawvideo -pixel_format ${pixels} -video_size ${WIDTH}x${HEIGHT} -framerate 2 ${tags} -i -`;
    const bytes = Buffer.concat(planes.map(({ samples }) => Buffer.from(samples.buffer)));
    let file = ffmpeg(`${raw} ${tags} -c:v ffv1`, "picture.mkv", bytes);
    // This tag turns the picture a quarter turn against the clock.
    const turn = ["-i", file, "-c", "copy", "-metadata:s:v", "rotate=90", "-movflags", "write_colr"];
    if (turns) file = ffmpeg(turn, "turned.mov");

    const host = await startHost(t, { args: ["--source", file, "--loop"] });
    const viewport = turns ? { width: HEIGHT, height: WIDTH } : { width: WIDTH, height: HEIGHT };
    const page = await play(t, browser, host, { viewport, presenter: "webgl" });
    await uncover(page);
    const expected = (x, y) => {
      const rgb = signal(format, planes, ...(turns ? [WIDTH - 1 - y, x] : [x, y]));
      return (isPq ? toneMapped(rgb) : rgb).map((value) => 255 * value);
    };
    await untilShown(page, expected, isPq ? 2 : 1);
    await page.goto(`${host.url}?presenter=cpu`);
    await uncover(page);
    // This way rounds HDR to its ten bits before the tone mapping, which is steep near black.
    await untilShown(page, expected, isPq ? 8 : 1);
  });
}

/** Runs in the page. It gives each channel that goes to the speakers an analyser. */
function tapSpeakers() {
  const { connect } = AudioNode.prototype;
  AudioWorkletNode.prototype.connect = function (destination) {
    const splitter = connect.call(this, new ChannelSplitterNode(this.context));
    window.analysers = [0, 1].map((channel) =>
      splitter.connect(new AnalyserNode(this.context, { fftSize: 4096 }), channel),
    );
    return connect.call(this, destination);
  };
}

test("sound waits for a key and says so, and then reaches each speaker at its pitch", async (t) => {
  const tones = "aevalsrc=0.3*sin(2*PI*750*t)|0.3*sin(2*PI*3000*t):s=48000";
  const file = ffmpeg(`-f lavfi -i color=s=64x64:r=10 -f lavfi -i ${tones} -t 4 -c:v ffv1 -c:a flac`, "tones.mkv");
  const host = await startHost(t, { args: ["--source", file, "--loop"] });
  // Typing the PIN would count as the user's gesture, and so would Puppeteer's own way to run a script.
  const page = await open(t, browser, host, { prepare: tapSpeakers, pin: PIN });
  const session = await page.createCDPSession();
  const shownText = async () =>
    (await session.send("Runtime.evaluate", { expression: "document.body.innerText" })).result.value;
  await eventually(async () => assert.match(await shownText(), /press a key for sound/));
  await page.keyboard.press("Space");
  await eventually(async () => assert.doesNotMatch(await shownText(), /for sound/));
  const loudestPitches = () =>
    window.analysers.map((analyser) => {
      const levels = new Float32Array(analyser.frequencyBinCount);
      analyser.getFloatFrequencyData(levels);
      return (levels.indexOf(Math.max(...levels)) * analyser.context.sampleRate) / analyser.fftSize;
    });
  await eventually(async () => assert.deepEqual(await page.evaluate(loudestPitches), [750, 3000]));
});
