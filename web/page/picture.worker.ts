// The picture's worker. It decodes the newest frame and draws it.

import { type FrameFigures, type Plane, Playback } from "../pkg/ondine";
import { type PictureStart, type ShownFrame, startWorker, type ToPicture } from "./messages";
import { loadModule, wasmMemory } from "./module";
import { makePresenter, type Presenter } from "./picture/presenter";

const FIGURES_INTERVAL_MS = 250;
/** How soon a GPU that was busy is asked again. */
const RETRY_MS = 1;

class Viewer {
  private readonly playback = new Playback();
  private readonly presenter: Presenter;
  private layout: Extract<ToPicture, { type: "layout" }> | undefined;
  /** The last decoded picture. */
  private planes: Plane[] | undefined;
  /** Its figures, until it has been drawn. */
  private waiting: { figures: FrameFigures; decodedAt: number } | undefined;
  private shown: ShownFrame[] = [];
  private retry: number | undefined;

  constructor(
    private readonly ports: PictureStart,
    private readonly threads: number,
  ) {
    this.presenter = makePresenter(ports.canvas, ports.presenter, this.playback, () => this.draw());
    ports.network.onmessage = (): void => this.decode();
    ports.page.onmessage = ({ data }): void => {
      if (data.type === "clear") {
        this.planes = undefined;
        this.presenter.clear();
      } else {
        this.layout = data;
        this.place();
        this.draw();
      }
    };
    setInterval(() => {
      if (this.shown.length > 0) ports.page.postMessage({ type: "frames", frames: this.shown.splice(0) });
    }, FIGURES_INTERVAL_MS);
  }

  private decode(): void {
    const frame = this.playback.decode();
    if (!frame) return;
    this.ports.network.postMessage(null);
    this.planes = frame.planes;
    this.waiting = { figures: frame.figures, decodedAt: performance.now() };
    if (frame.newFormat) {
      const { name, isInteractive } = frame.newFormat;
      const heading = `${name}, ${this.threads} ${this.threads === 1 ? "thread" : "threads"}, ${this.presenter.name}`;
      this.presenter.setFormat(frame.newFormat);
      this.place();
      this.ports.page.postMessage({ type: "stream", heading, isInteractive });
    }
    this.draw();
  }

  private place(): void {
    if (!this.layout) return;
    const placement = this.playback.place(this.layout.width, this.layout.height);
    if (!placement) return;
    this.presenter.setSize([placement.width, placement.height]);
    this.ports.page.postMessage({ type: "placed", placement });
  }

  /** While the GPU is behind, newer frames are still decoded, and only the last of them is drawn. */
  private draw(): void {
    clearTimeout(this.retry);
    if (!this.planes) return;
    if (this.presenter.isBusy()) {
      this.retry = setTimeout(() => this.draw(), RETRY_MS);
      return;
    }
    if (!this.presenter.draw(this.planes) || !this.waiting) return;
    const now = performance.now();
    const { figures, decodedAt } = this.waiting;
    this.shown.push({ ...figures, present: now - decodedAt, shownAt: performance.timeOrigin + now });
    this.waiting = undefined;
  }
}

startWorker(async (start: PictureStart) => {
  const threads = await loadModule({ module: start.module, failures: start.failures });
  new Viewer(start, threads);
  start.page.postMessage({ type: "ready", memory: wasmMemory() });
});
