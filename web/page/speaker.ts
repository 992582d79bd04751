// The sound's way out. A browser keeps a page silent until its user has clicked or pressed something.

import type { Port, Samples, SpeakerStart } from "./messages";
import { OPUS } from "./support";

/** A context that may play is running by now. */
const START_MS = 1000;

export class Speaker {
  /** Whether the sound waits for a click, a touch or a key. */
  needsGesture = false;
  private context: AudioContext | undefined;
  private hasWorklet = false;

  constructor(
    private readonly module: Promise<WebAssembly.Module>,
    private readonly samples: Port<never, Samples>,
    private readonly onChange: () => void,
  ) {}

  get isAudible(): boolean {
    return this.hasWorklet && this.context?.state === "running";
  }

  /** Call it once, at the first sound, so that a silent stream needs no device. */
  async open(): Promise<void> {
    const context = new AudioContext({ sampleRate: OPUS.sampleRate, latencyHint: "interactive" });
    this.context = context;
    // A context that stays silent after a gesture has no device, and asking for another would not help.
    let hasHadGesture = false;
    const check = (): void => {
      this.needsGesture = context.state !== "running" && !hasHadGesture;
      this.onChange();
    };
    context.onstatechange = check;
    setTimeout(check, START_MS);
    const resume = (): void => {
      if (context.state === "running") return;
      context.resume().catch(console.warn);
      hasHadGesture = navigator.userActivation.hasBeenActive;
      check();
    };
    for (const gesture of ["pointerup", "keydown"]) addEventListener(gesture, resume, { capture: true });

    await context.audioWorklet.addModule("sound.worklet.js");
    const node = new AudioWorkletNode(context, "sound", { numberOfInputs: 0, outputChannelCount: [2] });
    const start: SpeakerStart = { module: await this.module, samples: this.samples };
    node.port.postMessage(start, [this.samples]);
    node.connect(context.destination);
    this.hasWorklet = true;
    this.onChange();
  }
}
