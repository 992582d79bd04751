// Draws without a GPU. The module converts the colours, as the native player then does, and the browser
// scales the canvas.

import type { PictureFormat, Playback } from "../../pkg/ondine";
import { wasmMemory } from "../module";
import type { Presenter } from "./presenter";

export class SoftwarePresenter implements Presenter {
  readonly name = "no GPU";
  private readonly context: OffscreenCanvasRenderingContext2D;
  private image: ImageData | undefined;

  constructor(
    private readonly canvas: OffscreenCanvas,
    private readonly playback: Playback,
  ) {
    const context = canvas.getContext("2d", { alpha: false, willReadFrequently: true });
    if (!context) throw new Error("the canvas cannot be drawn on");
    this.context = context;
  }

  setFormat({ uprightSize }: PictureFormat): void {
    [this.canvas.width, this.canvas.height] = uprightSize;
    this.image = new ImageData(...uprightSize);
  }

  setSize(): void {}

  isBusy(): boolean {
    return false;
  }

  draw(): boolean {
    const address = this.playback.convertToRgba();
    if (!this.image || address === undefined) return false;
    // An `ImageData` cannot lie in shared memory.
    this.image.data.set(new Uint8Array(wasmMemory().buffer, address, this.image.data.length));
    this.context.putImageData(this.image, 0, 0);
    return true;
  }

  clear(): void {
    this.context.clearRect(0, 0, this.canvas.width, this.canvas.height);
  }
}
