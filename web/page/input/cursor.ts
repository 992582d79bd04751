// This device's own pointer, in the shape of the host's. So it moves with no delay and costs no video.

import type { HostPointer } from "../../pkg/ondine";

/** In a small window the pointer shrinks no further than this, so that it can still be seen. */
const LEAST_SCALE = 0.5;
/** Browsers ignore a cursor that is larger than this many CSS pixels. */
const MOST_SIDE = 128;

/** The CSS `cursor` for a picture that is `shownWidth` CSS pixels wide. */
export function cursorStyle(pointer: HostPointer, shownWidth: number): string {
  if (pointer.type === "none") return "none";
  const { width, height, hotspot, screenWidth, rgba } = pointer;
  const scale = Math.min(Math.max(shownWidth / screenWidth, LEAST_SCALE), MOST_SIDE / Math.max(width, height));
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  const image = new ImageData(new Uint8ClampedArray(rgba.buffer), width, height);
  canvas.getContext("2d", { willReadFrequently: true })?.putImageData(image, 0, 0);
  const [x, y] = hotspot.map((at) => Math.floor(at * scale));
  return `image-set(url("${canvas.toDataURL()}") ${1 / scale}x) ${x} ${y}, default`;
}
