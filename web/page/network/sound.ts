// Decodes Opus with the browser's own decoder, and passes the samples to the speaker's worklet.

import type { Port, Samples } from "../messages";
import { OPUS } from "../support";

const PACKET_MICROSECONDS = 5000;
/** A decoder that is this many packets behind is given no more, so that the delay stays bounded. */
const MOST_WAITING = 20;

export class SoundDecoder {
  /** While the speaker is not playing, samples are dropped here, since a port would queue them. */
  isAudible = false;
  private decoder: AudioDecoder | undefined;
  private timestamp = 0;

  constructor(
    private readonly speaker: Port<Samples, never>,
    private onFirstSound: (() => void) | undefined,
  ) {}

  decode(packet: Uint8Array): void {
    // A damaged packet closes a decoder, and the next packet gets a new one.
    if (this.decoder?.state !== "configured") {
      this.decoder = new AudioDecoder({ output: (data) => this.play(data), error: console.warn });
      this.decoder.configure(OPUS);
    }
    if (this.decoder.decodeQueueSize >= MOST_WAITING) return;
    this.decoder.decode(new EncodedAudioChunk({ type: "key", timestamp: this.timestamp, data: packet }));
    this.timestamp += PACKET_MICROSECONDS;
  }

  private play(data: AudioData): void {
    this.onFirstSound?.();
    this.onFirstSound = undefined;
    if (this.isAudible) {
      const channel = (planeIndex: number): Float32Array => {
        const samples = new Float32Array(data.numberOfFrames);
        data.copyTo(samples, { planeIndex, format: "f32-planar" });
        return samples;
      };
      this.speaker.postMessage([channel(0), channel(1)]);
    }
    data.close();
  }
}
