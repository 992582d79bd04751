// Plays the decoded sound through the same jitter buffer as the native player's.

import { initSync, SoundBuffer } from "../pkg/ondine";
import type { SpeakerStart } from "./messages";
import { newMemory } from "./module";

declare class AudioWorkletProcessor {
  readonly port: MessagePort;
}
declare function registerProcessor(name: string, processor: new () => AudioWorkletProcessor): void;

/** The audio thread may not wait for a lock, so it has an instance of the module to itself. */
const MEMORY_MIB = 16;

class SoundProcessor extends AudioWorkletProcessor {
  private buffer: SoundBuffer | undefined;

  constructor() {
    super();
    this.port.onmessage = ({ data: { module, samples } }: MessageEvent<SpeakerStart>): void => {
      initSync({ module, memory: newMemory(MEMORY_MIB) });
      const buffer = new SoundBuffer();
      samples.onmessage = ({ data: [left, right] }): void => buffer.push(left, right);
      this.buffer = buffer;
    };
  }

  process(_inputs: Float32Array[][], outputs: Float32Array[][]): boolean {
    const [left, right] = outputs[0] ?? [];
    if (left && right) this.buffer?.pull(left, right);
    return true;
  }
}

registerProcessor("sound", SoundProcessor);
