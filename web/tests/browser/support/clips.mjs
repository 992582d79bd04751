// Small video files for a host to stream, made by FFmpeg.

import { execFileSync } from "node:child_process";
import { join } from "node:path";

import { temporaryFolder } from "./system.mjs";

/** Runs FFmpeg with the words of `options`, and returns the path of the file `name` that it wrote. */
export function ffmpeg(options, name, input) {
  const path = join(temporaryFolder(), name);
  execFileSync("ffmpeg", ["-v", "error", ...options.split(" ").filter(Boolean), path], { input });
  return path;
}
