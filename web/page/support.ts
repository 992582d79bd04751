// What the player needs of a browser.

import { canRunModule } from "./module";

export const OPUS: AudioDecoderConfig = { codec: "opus", sampleRate: 48000, numberOfChannels: 2 };

/** The features without which there can be no picture, in words for the user. */
export function missingFeatures(): string[] {
  const features: [boolean, string][] = [
    ["WebTransport" in self, "WebTransport, which carries the stream"],
    [canRunModule(), "WebAssembly with SIMD and threads, which decodes it"],
    [self.crossOriginIsolated, "Shared memory, which needs HTTPS and the host's own headers"],
    ["OffscreenCanvas" in self, "The offscreen canvas, on which it is drawn"],
  ];
  return features.filter(([isPresent]) => !isPresent).map(([, name]) => name);
}

export async function canPlaySound(): Promise<boolean> {
  if (!("AudioDecoder" in self && "AudioWorkletNode" in self)) return false;
  return (await AudioDecoder.isConfigSupported(OPUS)).supported === true;
}
