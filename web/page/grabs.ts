// Fullscreen and the captured mouse, each with its way out shown.

import type { Mouse } from "./input/mouse";
import { enterFullscreen, isFullscreen, isTouchScreen } from "./screen";

const CAPTURE_HINT = "The mouse is captured. Ctrl+Alt+Shift+Z frees it";
const KEYS_HINT = "Every key goes to the host. Ctrl+Alt+Shift+F leaves fullscreen";
const NO_KEYS_HINT = "This browser keeps some keys for itself, and Esc leaves fullscreen";

export class Grabs {
  /** Whether the mouse is to be captured while the stream is in front. */
  capturesMouse = false;
  private isPaused = false;

  constructor(
    private readonly mouse: Mouse,
    private readonly announce: (text: string) => void,
    private readonly onChange: () => void,
  ) {
    document.addEventListener("pointerlockchange", () => {
      if (mouse.isCaptured) announce(CAPTURE_HINT);
      // The browser frees the mouse by itself, on Esc or a loss of focus.
      if (!this.isPaused) this.capturesMouse = mouse.isCaptured;
      onChange();
    });
  }

  toggleCapture(): void {
    this.capturesMouse = !this.capturesMouse;
    this.apply();
  }

  /** Frees the mouse while something else is in front of the stream, and captures it again afterwards. */
  pause(isPaused: boolean): void {
    if (isPaused === this.isPaused) return;
    this.isPaused = isPaused;
    this.apply();
  }

  async toggleFullscreen(takesInput: boolean): Promise<void> {
    try {
      if (isFullscreen()) return await document.exitFullscreen();
      const hasKeys = await enterFullscreen();
      if (takesInput && !isTouchScreen()) this.announce(hasKeys ? KEYS_HINT : NO_KEYS_HINT);
    } catch {
      this.announce("The browser refused fullscreen. It may need a click or a key for that");
    }
  }

  private apply(): void {
    if (!this.capturesMouse || this.isPaused) {
      this.mouse.free();
      return;
    }
    this.mouse.capture().catch(() => {
      this.capturesMouse = false;
      this.announce("The browser did not capture the mouse. Try Ctrl+Alt+Shift+Z");
      this.onChange();
    });
  }
}
