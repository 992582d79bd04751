// Draws decoded pictures on the canvas with WebGL 2, and outlives the loss of its context.

import type { PictureFormat, Plane } from "../../pkg/ondine";
import { ColourPass } from "./colour";
import type { Size } from "./gl";
import type { Presenter } from "./presenter";
import { Scaler } from "./scaler";

/** One picture may be handed to the GPU while it draws another. More would be a queue. */
const MOST_IN_FLIGHT = 2;

export class WebGlPresenter implements Presenter {
  readonly name = "WebGL";
  private format: PictureFormat | undefined;
  private size: Size | undefined;
  /** These are made when they are first needed, and so again after the context was lost. */
  private colour: ColourPass | undefined;
  private scaler: Scaler | undefined;
  private fences: WebGLSync[] = [];

  constructor(
    private readonly gl: WebGL2RenderingContext,
    onRestored: () => void,
  ) {
    const { canvas } = gl;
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

  setSize(size: Size): void {
    this.size = size;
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

  draw(planes: Plane[]): boolean {
    const { gl, format, size } = this;
    const { canvas } = gl;
    if (!format || !size || gl.isContextLost()) return false;
    const source = format.uprightSize;
    const [width, height] = size;
    if (canvas.width !== width) canvas.width = width;
    if (canvas.height !== height) canvas.height = height;

    const colour = this.colour ?? new ColourPass(gl, format);
    this.colour = colour;
    if (width === source[0] && height === source[1]) {
      colour.draw(planes, null);
    } else {
      this.scaler ??= new Scaler(gl);
      this.scaler.draw(source, size, (target) => colour.draw(planes, target));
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
