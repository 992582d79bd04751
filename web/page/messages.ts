// What the page and its workers say to each other. The types from `pkg` are generated from web/src.

import type { Command, FrameFigures, LinkFigures, Placement, Report } from "../pkg/ondine";

/** A port that takes `Sent` and delivers `Received`. */
export interface Port<Sent, Received> extends MessagePort {
  onmessage: ((event: MessageEvent<Received>) => void) | null;
  postMessage(message: Sent, transfer?: Transferable[] | StructuredSerializeOptions): void;
}

/** The two ends of a channel. A port keeps its messages until it is given a handler. */
export function channel<Out, Back>(): [Port<Out, Back>, Port<Back, Out>] {
  const { port1, port2 } = new MessageChannel();
  return [port1 as Port<Out, Back>, port2 as Port<Back, Out>];
}

/** Between the two workers, it says that the shared memory holds something for the other. */
export type Wake = Port<null, null>;

/** Left and right. */
export type Samples = [Float32Array, Float32Array];

export interface PictureStart {
  module: WebAssembly.Module;
  canvas: OffscreenCanvas;
  /** The parameter of that name in the page's address. */
  presenter: string | null;
  /** As in `LoadOptions`. */
  failures: string;
  page: Port<FromPicture, ToPicture>;
  network: Wake;
}

export type ToPicture =
  /** The area for the picture, in device pixels. */
  { type: "layout"; width: number; height: number } | { type: "clear" };

export interface ShownFrame extends FrameFigures {
  /** Milliseconds from decoded to handed to the GPU. */
  present: number;
  /** When that was, in milliseconds since 1970. */
  shownAt: number;
}

export type FromPicture =
  | { type: "ready"; memory: WebAssembly.Memory }
  | { type: "stream"; heading: string; isInteractive: boolean }
  | { type: "placed"; placement: Placement }
  | { type: "frames"; frames: ShownFrame[] };

export interface NetworkStart {
  module: WebAssembly.Module;
  memory: WebAssembly.Memory;
  page: Port<FromNetwork, ToNetwork>;
  picture: Wake;
  speaker: Port<Samples, never>;
}

/** `audible` says whether the speaker takes samples. */
export type ToNetwork = Command | { type: "audible"; isAudible: boolean };

/** `sound` says that the stream's first sound has been decoded. */
export type FromNetwork = Report | { type: "link"; figures: LinkFigures } | { type: "sound" };

export interface SpeakerStart {
  module: WebAssembly.Module;
  samples: Port<never, Samples>;
}

/**
 * Runs `start` with a worker's first message. A failure becomes an `error` event on the page's `Worker`,
 * which a rejected promise would not.
 */
export function startWorker<Start>(start: (message: Start) => Promise<void>): void {
  self.onmessage = ({ data }: MessageEvent<Start>): void => {
    start(data).catch(reportError);
  };
}
