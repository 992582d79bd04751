// The MP4 files of `ondine decode`, in Chromium's own player.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { launch, screenshot } from "./support/browser.mjs";
import { ffmpeg } from "./support/clips.mjs";
import { ONDINE } from "./support/host.mjs";
import { eventually, temporaryFolder } from "./support/system.mjs";

// From this height on, players take video with no tags for BT.709.
const [WIDTH, HEIGHT] = [256, 720];
const BARS = [
  [0, 0, 0],
  [255, 255, 255],
  [24, 24, 24],
  [128, 128, 128],
  [220, 30, 40],
  [40, 200, 60],
  [30, 60, 210],
  [230, 170, 120],
];
const BAR_WIDTH = WIDTH / BARS.length;
const BT709 = "-colorspace bt709 -color_primaries bt709";
const SOURCES = {
  "limited range": `-vf scale=out_color_matrix=bt709 -pix_fmt yuv420p ${BT709} -color_trc bt709 -color_range tv`,
  "full range": `-vf scale=out_color_matrix=bt709:out_range=pc -pix_fmt yuv444p ${BT709} -color_trc iec61966-2-1 -color_range pc`,
  RGB: "-pix_fmt bgr0",
  untagged: "-pix_fmt yuv420p",
};

// Chromium then converts the colours in a shader, as it does with a GPU. Without one it uses libyuv, which shows
// the blue of any limited-range BT.709 video up to 5% too weak.
const SHADERS = ["--use-gl=angle", "--use-angle=swiftshader", "--ignore-gpu-blocklist"];
const browser = await launch("chromium", {
  args: ["--autoplay-policy=no-user-gesture-required", "--force-color-profile=srgb", ...SHADERS],
});
after(() => browser.close());

/** Half a second of the bars, with a beep from 0.2 s on, as an Ondine file that is then decoded to MP4. */
function exported(source) {
  const picture = Buffer.from(BARS.flat());
  const inputs = `-f rawvideo -pix_fmt rgb24 -s ${BARS.length}x1 -r 2 -i - -f lavfi -i aevalsrc=0.5*cos(6000*t)*gte(t\\,0.2):d=0.5`;
  const codecs = "-c:v ffv1 -c:a flac";
  const bars = ffmpeg(`${inputs} -s ${WIDTH}x${HEIGHT} -sws_flags neighbor ${codecs}`, "bars.mkv", picture);
  const capture = ffmpeg(`-i ${bars} -sws_flags accurate_rnd ${source} ${codecs}`, "capture.mkv");
  const [coded, mp4] = ["coded.mkv", "out.mp4"].map((name) => join(temporaryFolder(), name));
  execFileSync(ONDINE, ["-q", "encode", capture, "-o", coded, "--lossless"], { stdio: "pipe" });
  execFileSync(ONDINE, ["-q", "decode", coded, "-o", mp4], { stdio: "pipe" });
  return `data:video/mp4;base64,${readFileSync(mp4, "base64")}`;
}

/** Runs in the page. It plays the file to its end, and finds the beep in the sound as Chromium decodes it. */
async function playThrough(url) {
  const video = Object.assign(document.createElement("video"), { src: url });
  video.style.cssText = "position: fixed; left: 0; top: 0";
  document.body.append(video);
  const ended = new Promise((resolve, reject) => {
    video.addEventListener("ended", resolve);
    video.addEventListener("error", () => reject(new Error(video.error.message)));
  });
  await Promise.all([video.play(), ended]);
  const bytes = await (await fetch(url)).arrayBuffer();
  const sound = await new OfflineAudioContext(1, 1, 48_000).decodeAudioData(bytes);
  const beep = sound.getChannelData(0).findIndex((sample) => Math.abs(sample) > 0.25) / sound.sampleRate;
  return { duration: video.duration, hasPlayedSound: video.webkitAudioDecodedByteCount > 0, beep };
}

for (const [name, source] of Object.entries(SOURCES)) {
  test(`the MP4 of ${name} video plays with its colours and its sound`, async (t) => {
    const page = await browser.newPage();
    t.after(() => page.close());
    await page.setViewport({ width: WIDTH, height: HEIGHT });
    const { duration, hasPlayedSound, beep } = await page.evaluate(playThrough, exported(source));
    assert.ok(Math.abs(duration - 0.5) < 0.03, `it lasts ${duration} s`);
    assert.ok(hasPlayedSound);
    assert.ok(Math.abs(beep - 0.2) < 0.002, `the beep is at ${beep} s`);
    await eventually(async () => {
      const { at } = await screenshot(page);
      const shown = BARS.map((_, bar) => at((bar + 0.5) * BAR_WIDTH, HEIGHT / 2));
      const errors = shown.flat().map((value, index) => Math.abs(value - BARS.flat()[index]));
      assert.ok(Math.max(...errors) <= 3, `the bars are ${shown.join(" ")}`);
    });
  });
}
