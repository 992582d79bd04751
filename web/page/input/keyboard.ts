// Keys by their position, and the chords that are the player's own.

import type { Controls } from "./controls";

/** What Ctrl+Alt+Shift does with each key, as in the native player. */
export const CHORDS = {
  KeyM: "Menu",
  KeyF: "Fullscreen",
  KeyZ: "Capture",
  KeyV: "Paste",
  KeyS: "Statistics",
  KeyQ: "Disconnect",
} as const;
export type Chord = (typeof CHORDS)[keyof typeof CHORDS];

const IS_APPLE = /Macintosh|iPhone|iPad/.test(navigator.userAgent);

export function listenToKeyboard(controls: Controls, onChord: (chord: Chord) => void): void {
  let lockedAt: number | undefined;

  /** A page learns the state of the lock keys only from an event. */
  const tellLocks = (event: KeyboardEvent): void => {
    if (lockedAt === controls.activation || event.code.endsWith("Lock")) return;
    lockedAt = controls.activation;
    // Apple's keypads always type digits.
    const num = IS_APPLE || event.getModifierState("NumLock");
    controls.command({ type: "locks", caps: event.getModifierState("CapsLock"), num });
  };

  const onKey = (event: KeyboardEvent): void => {
    const { code, repeat } = event;
    const down = event.type === "keydown";
    const chords: Partial<Record<string, Chord>> = CHORDS;
    const chord = down && event.ctrlKey && event.altKey && event.shiftKey ? chords[code] : undefined;
    if (chord || controls.isOpen) event.preventDefault();
    // The host repeats a key that is held.
    if (repeat) return;
    if (chord) {
      onChord(chord);
      return;
    }
    if (!controls.isOpen) return;
    if (down) tellLocks(event);
    const send = (code: string, down: boolean): void => controls.send({ type: "key", code, down });
    if (IS_APPLE && code === "CapsLock") {
      // There, Caps Lock goes down when it is turned on and up when it is turned off.
      send(code, true);
      send(code, false);
      return;
    }
    // Windows makes up a press of Ctrl before each of AltGr.
    if (down && event.key === "AltGraph" && navigator.userAgent.includes("Windows")) send("ControlLeft", false);
    send(code, down);
    // While Command is held, macOS reports no other key's release.
    if (IS_APPLE && !down && code.startsWith("Meta")) controls.release();
  };

  addEventListener("keydown", onKey);
  addEventListener("keyup", onKey);
}
