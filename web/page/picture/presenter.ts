// The two ways to draw a decoded picture on the canvas.

import type { PictureFormat, Plane, Playback } from "../../pkg/ondine";
import type { Size } from "./gl";
import { SoftwarePresenter } from "./software";
import { WebGlPresenter } from "./webgl";

export interface Presenter {
  /** For the overlay. */
  readonly name: string;
  setFormat(format: PictureFormat): void;
  /** The picture's size on the screen, in device pixels. */
  setSize(size: Size): void;
  /** Whether another picture would have to queue behind earlier ones. */
  isBusy(): boolean;
  /** Draws the last decoded picture. Returns false if nothing can be drawn at present. */
  draw(planes: Plane[]): boolean;
  clear(): void;
}

const SOFTWARE_RENDERERS = /SwiftShader|llvmpipe|softpipe|Basic Render/i;

/**
 * Takes WebGL if a real GPU is behind it, since a software one needs several times as long as the module's
 * own conversion. `wanted` may overrule that with `webgl` or `cpu`. `onRestored` is called when the canvas
 * has lost its picture, and can take it again.
 */
export function makePresenter(
  canvas: OffscreenCanvas,
  wanted: string | null,
  playback: Playback,
  onRestored: () => void,
): Presenter {
  const usesWebGl = wanted === "webgl" || (wanted !== "cpu" && hasGpu());
  const gl = usesWebGl && canvas.getContext("webgl2", { alpha: false, antialias: false, depth: false });
  return gl ? new WebGlPresenter(gl, onRestored) : new SoftwarePresenter(canvas, playback);
}

/** A canvas keeps the first kind of context that it gives, so this asks another. */
function hasGpu(): boolean {
  const gl = new OffscreenCanvas(1, 1).getContext("webgl2");
  if (!gl) return false;
  const details = gl.getExtension("WEBGL_debug_renderer_info");
  const renderer: string = gl.getParameter(details?.UNMASKED_RENDERER_WEBGL ?? gl.RENDERER);
  gl.getExtension("WEBGL_lose_context")?.loseContext();
  return !SOFTWARE_RENDERERS.test(renderer);
}
