// The stream's figures, with a graph of its latency, as the native player shows them.

import type { LinkFigures } from "../../pkg/ondine";
import type { ShownFrame } from "../messages";
import { element, fill } from "./dom";

/** Their colours are in the style sheet, under these names. */
const STAGES = ["encode", "network", "decode", "present"] as const;
const GRAPH_FRAMES = 120;
const GRAPH_HEIGHT = 80;
/** The rows of the graph that mark a frame that was not whole. */
const FOOT_HEIGHT = 4;
/** The figures are means over this long, which is slow enough to read. */
const AVERAGING_MS = 1000;
/** Frames are reported in batches, so the last second that is known in full ended up to this long ago. */
const REPORT_DELAY_MS = 300;

const latencyOf = (frame: ShownFrame): number => STAGES.reduce((sum, stage) => sum + frame[stage], 0);
const percent = (share: number, digits = 0): string => `${(100 * share).toFixed(digits)}%`;

export class Overlay {
  heading = "";
  private link: LinkFigures | undefined;
  private recent: ShownFrame[] = [];
  private readonly lines = element("div");
  private readonly scale = element("span");
  private readonly graph = element("canvas", { width: `${GRAPH_FRAMES}`, height: `${GRAPH_HEIGHT}` });
  readonly element = element(
    "aside",
    { id: "overlay", hidden: "" },
    this.lines,
    element("figure", {}, this.graph, this.scale),
  );

  add(frames: ShownFrame[]): void {
    const all = [...this.recent, ...frames];
    const oldest = (all.at(-1)?.shownAt ?? 0) - 2 * AVERAGING_MS;
    this.recent = all.filter((frame, index) => frame.shownAt > oldest || index >= all.length - GRAPH_FRAMES);
  }

  /** The link's figures come at a steady pace, even from a still screen, and so set the overlay's. */
  setLink(link: LinkFigures): void {
    this.link = link;
    if (!this.element.hidden) this.draw();
  }

  show(isShown: boolean): void {
    if (isShown && this.element.hidden) this.draw();
    this.element.hidden = !isShown;
  }

  private draw(): void {
    const end = performance.timeOrigin + performance.now() - REPORT_DELAY_MS;
    const frames = this.recent.filter(({ shownAt }) => shownAt > end - AVERAGING_MS && shownAt <= end);
    // A still screen sends no frames, and then the last one's times stand.
    const timed = frames.length > 0 ? frames : this.recent.slice(-1);
    const mean = (part: (frame: ShownFrame) => number): string =>
      (timed.reduce((sum, frame) => sum + part(frame), 0) / (timed.length || 1)).toFixed(1);
    const megabits = frames.reduce((sum, frame) => sum + frame.bytes, 0) * 8e-6;
    const exact = Math.floor(100 * (this.recent.at(-1)?.exactShare ?? 0));
    const { link } = this;
    const lines = [
      [`${frames.length} fps`, `${megabits.toFixed(1)} Mbit/s`, `${exact}% exact`],
      link && [`link ${link.targetMegabits.toFixed(0)} Mbit/s`, `round trip ${link.roundTrip.toFixed(1)} ms`],
      link && [`loss ${percent(link.loss, 1)}`, `parity ${percent(link.parity)}`, `resent ${link.resent}`],
      link && [`frames repaired ${link.repaired}`, `partial ${link.partial}`, `dropped ${link.dropped}`],
      [`latency ${mean(latencyOf)} ms`],
    ];
    fill(
      this.lines,
      element("p", { class: "heading" }, this.heading),
      ...lines.map((parts) => parts && element("p", {}, ...parts.map((part) => element("span", {}, `${part} `)))),
      element(
        "p",
        {},
        ...STAGES.map((stage) => element("span", { class: stage }, `${stage} ${mean((it) => it[stage])} `)),
      ),
    );
    this.drawGraph();
  }

  /** A stacked bar for each frame, the newest on the right, with a red foot if it was not whole. */
  private drawGraph(): void {
    const context = this.graph.getContext("2d", { willReadFrequently: true });
    if (!context) return;
    const frames = this.recent.slice(-GRAPH_FRAMES);
    const fullMs = 2 ** Math.ceil(Math.log2(Math.max(2, ...frames.map(latencyOf))));
    const style = getComputedStyle(document.documentElement);
    const colours = STAGES.map((stage) => ({ stage, colour: style.getPropertyValue(`--${stage}`) }));
    this.scale.textContent = `${fullMs} ms`;
    context.clearRect(0, 0, GRAPH_FRAMES, GRAPH_HEIGHT);
    frames.forEach((frame, index) => {
      const x = GRAPH_FRAMES - frames.length + index;
      let top = GRAPH_HEIGHT;
      for (const { stage, colour } of colours) {
        const height = (frame[stage] / fullMs) * GRAPH_HEIGHT;
        top -= height;
        context.fillStyle = colour;
        context.fillRect(x, top, 1, height);
      }
      if (frame.isWhole) return;
      context.fillStyle = style.getPropertyValue("--concealed");
      context.fillRect(x, GRAPH_HEIGHT - FOOT_HEIGHT, 1, FOOT_HEIGHT);
    });
  }
}
