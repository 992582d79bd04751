// Draws decoded pictures on the canvas with WebGL 2, and outlives the loss of its context.

import type { PictureFormat, Plane } from "../../pkg/ondine";
import type { Scaling } from "../settings";
import { ColourPass } from "./colour";
import type { Size } from "./gl";
import { Scaler } from "./scaler";

/** One picture may be handed to the GPU while it draws another. More would be a queue. */
const MOST_IN_FLIGHT = 2;
const SOFTWARE_RENDERERS = /SwiftShader|llvmpipe|softpipe|Basic Render/i;

export class Presenter {
  private readonly gl: WebGL2RenderingContext;
  private readonly isSoftware: boolean;
  private format: PictureFormat | undefined;
  private size: Size | undefined;
  private scaling: Scaling = "automatic";
  /** These are made when they are first needed, and so again after the context was lost. */
  private colour: ColourPass | undefined;
  private scaler: Scaler | undefined;
  private fences: WebGLSync[] = [];

  constructor(
    private readonly canvas: OffscreenCanvas,
    onRestored: () => void,
  ) {
    const gl = canvas.getContext("webgl2", { alpha: false, antialias: false, depth: false });
    if (!gl) throw new Error("WebGL 2 could not be started");
    this.gl = gl;
    const details = gl.getExtension("WEBGL_debug_renderer_info");
    this.isSoftware = SOFTWARE_RENDERERS.test(gl.getParameter(details?.UNMASKED_RENDERER_WEBGL ?? gl.RENDERER));
    canvas.addEventListener("webglcontextlost", (event) => {
      // This asks the browser to restore the context.
      event.preventDefault();
      [this.colour, this.scaler, this.fences] = [undefined, undefined, []];
    });
    canvas.addEventListener("webglcontextrestored", onRestored);
  }

  setFormat(format: PictureFormat): void {
    if (JSON.stringify(format) === JSON.stringify(this.format)) return;
    this.format = format;
    this.colour?.delete();
    this.colour = undefined;
  }

  /** The picture's size on the screen, in device pixels. */
  setSize(size: Size, scaling: Scaling): void {
    [this.size, this.scaling] = [size, scaling];
  }

  isBusy(): boolean {
    const { gl } = this;
    this.fences = this.fences.filter((fence) => {
      const isPending = gl.getSyncParameter(fence, gl.SYNC_STATUS) === gl.UNSIGNALED;
      if (!isPending) gl.deleteSync(fence);
      return isPending;
    });
    return this.fences.length >= MOST_IN_FLIGHT;
  }

  /** Returns false if nothing can be drawn at present. */
  draw(planes: Plane[]): boolean {
    const { gl, canvas, format, size } = this;
    if (!format || !size || gl.isContextLost()) return false;
    // With fast scaling the canvas has the picture's own size, and the browser stretches it bilinearly.
    const isSharp = this.scaling === "automatic" ? !this.isSoftware : this.scaling === "sharp";
    const source = format.uprightSize;
    const [width, height] = isSharp ? size : source;
    if (canvas.width !== width) canvas.width = width;
    if (canvas.height !== height) canvas.height = height;

    const colour = this.colour ?? new ColourPass(gl, format);
    this.colour = colour;
    if (width === source[0] && height === source[1]) {
      colour.draw(planes, null);
    } else {
      this.scaler ??= new Scaler(gl);
      this.scaler.draw(source, [width, height], (target) => colour.draw(planes, target));
    }
    const fence = gl.fenceSync(gl.SYNC_GPU_COMMANDS_COMPLETE, 0);
    if (fence) this.fences.push(fence);
    gl.flush();
    return true;
  }

  clear(): void {
    this.gl.bindFramebuffer(this.gl.FRAMEBUFFER, null);
    this.gl.clear(this.gl.COLOR_BUFFER_BIT);
  }
}
