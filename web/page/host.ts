// What is known of the host and of its stream, and the sentence that says what the player waits for.

import type { AppEntry, HostPointer, Phase, Report } from "../pkg/ondine";

type Offer = Extract<Report, { type: "offer" }>;

export class HostState {
  phase: Phase = { type: "connecting" };
  name = "";
  offer: Offer | undefined;
  pointer: HostPointer = { type: "none" };
  awaited: string | undefined;
  /** Whether the stream's description says that input is taken. A host may say so only there. */
  isInteractive = false;
  hasShown = false;

  get isConnected(): boolean {
    return this.phase.type === "connected";
  }

  get takesInput(): boolean {
    return this.offer?.takesInput ?? this.isInteractive;
  }

  get apps(): AppEntry[] {
    return this.offer?.apps ?? [];
  }

  /** What to say over the picture, unless all is well. */
  get notice(): string | undefined {
    if (this.phase.type === "reconnecting") {
      return this.phase.hostHasQuit
        ? "The host has quit. Waiting for it to start again…"
        : "Lost the host. Reconnecting…";
    }
    return this.awaited ?? (this.hasShown ? undefined : "Waiting for the first picture…");
  }

  /** The host has admitted the player anew. It may have come back as view-only, so what it said is forgotten. */
  startSession(): void {
    [this.offer, this.awaited, this.pointer] = [undefined, undefined, { type: "none" }];
  }
}
