// Small video files for a host to stream, made by FFmpeg.

import { execFileSync } from "node:child_process";
import { join } from "node:path";

import { temporaryFolder } from "./system.mjs";

/** Runs FFmpeg with `options`, a list or a line of words, and returns the path of the file `name` that it wrote. */
export function ffmpeg(options, name, input) {
  const path = join(temporaryFolder(), name);
  const words = Array.isArray(options) ? options : options.split(" ");
  execFileSync("ffmpeg", ["-v", "error", ...words, path], { input });
  return path;
}
