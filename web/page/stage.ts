// The area that holds the picture, and the canvas's place in it.

import type { PageInput, Placement } from "../pkg/ondine";

export class Stage {
  /** In device pixels. */
  size = { width: 0, height: 0 };

  constructor(
    readonly element: HTMLElement,
    readonly canvas: HTMLCanvasElement,
    onResize: () => void,
  ) {
    const observer = new ResizeObserver(([entry]) => {
      if (!entry) return;
      const side = (points: number, pixels: number | undefined): number => {
        // The browser's own count is exact, but Safari gives none, and an emulated phone a wrong one.
        const estimate = points * devicePixelRatio;
        return pixels !== undefined && Math.abs(pixels - estimate) <= 1 ? pixels : Math.round(estimate);
      };
      const exact = entry.devicePixelContentBoxSize?.[0];
      const { width, height } = entry.contentRect;
      this.size = { width: side(width, exact?.inlineSize), height: side(height, exact?.blockSize) };
      onResize();
    });
    // A move to a screen of another density changes the pixels, though not the size in CSS.
    const observe = (): void => {
      observer.disconnect();
      observer.observe(element);
      matchMedia(`(resolution: ${devicePixelRatio}dppx)`).addEventListener("change", observe, { once: true });
    };
    observe();
  }

  /** Puts the canvas on whole device pixels, so that a picture at its own size is not resampled. */
  place({ left, top, width, height }: Placement): void {
    const side = (pixels: number): number => pixels / devicePixelRatio;
    // Some browsers round a corner to whole CSS pixels. At a whole ratio, those are whole device pixels too.
    const offset = (pixels: number): number =>
      Number.isInteger(devicePixelRatio) ? Math.floor(side(pixels)) : side(pixels);
    this.canvas.style.inset = `${offset(top)}px auto auto ${offset(left)}px`;
    this.canvas.style.width = `${side(width)}px`;
    this.canvas.style.height = `${side(height)}px`;
  }

  /** The middle of the picture's device pixel at a point of the page. */
  positionOf({ clientX, clientY }: { clientX: number; clientY: number }): PageInput {
    const { left, top, width, height } = this.canvas.getBoundingClientRect();
    const share = (offset: number, side: number): number =>
      (Math.floor(offset * devicePixelRatio) + 0.5) / (side * devicePixelRatio);
    return { type: "position", x: share(clientX - left, width), y: share(clientY - top, height) };
  }
}
