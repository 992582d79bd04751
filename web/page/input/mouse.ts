// The mouse: by its place in the picture, or by its movement while it is captured.

import type { Stage } from "../stage";
import type { Controls } from "./controls";

const BUTTONS = 5;
/** These turn a `WheelEvent`'s pixels, lines or pages into 120ths of a notch. */
const WHEEL_UNITS = [1.2, 40, 120];

/** The older fields, which every browser still has, count notches whatever the user's scrolling speed. */
interface NotchedWheelEvent extends WheelEvent {
  wheelDeltaX?: number;
  wheelDeltaY?: number;
}

export class Mouse {
  private buttons = 0;

  constructor(
    private readonly stage: Stage,
    private readonly controls: Controls,
  ) {
    const { element } = stage;
    const listen = (type: string, handle: (event: PointerEvent) => void): void => {
      element.addEventListener(type, (event) => {
        if (event instanceof PointerEvent && event.pointerType !== "touch") handle(event);
      });
    };
    // `pointermove` waits for the next refresh of the screen, and `pointerrawupdate` does not.
    listen("onpointerrawupdate" in element ? "pointerrawupdate" : "pointermove", (event) => this.move(event));
    // A second button that goes down or up is reported as a move.
    for (const type of ["pointerdown", "pointermove", "pointerup", "pointercancel"]) {
      listen(type, (event) => this.press(event));
    }
    listen("pointerdown", (event) => {
      // A drag goes on outside the window.
      if (!this.isCaptured) element.setPointerCapture(event.pointerId);
    });
    element.addEventListener("wheel", (event) => this.scroll(event), { passive: false });
    // The browser must not open its menu, scroll with the middle button, or go back with the fourth.
    for (const type of ["contextmenu", "auxclick", "mouseup"]) {
      element.addEventListener(type, (event) => event.preventDefault());
    }
  }

  get isCaptured(): boolean {
    return document.pointerLockElement === this.stage.element;
  }

  get canCapture(): boolean {
    return (
      "requestPointerLock" in this.stage.element && matchMedia("not (any-pointer: coarse), (any-pointer: fine)").matches
    );
  }

  async capture(): Promise<void> {
    const { element } = this.stage;
    try {
      // Games want the mouse's own counts, without the desktop's acceleration.
      await element.requestPointerLock({ unadjustedMovement: true });
    } catch {
      await element.requestPointerLock();
    }
  }

  free(): void {
    if (this.isCaptured) document.exitPointerLock();
  }

  private move(event: PointerEvent): void {
    if (this.isCaptured) this.controls.move("motion", event.movementX, event.movementY);
    else this.controls.send(this.stage.positionOf(event));
  }

  private press(event: PointerEvent): void {
    const changed = this.buttons ^ event.buttons;
    this.buttons = event.buttons;
    if (changed === 0) return;
    if (!this.isCaptured && event.type !== "pointercancel") this.controls.send(this.stage.positionOf(event));
    for (let bit = 0; bit < BUTTONS; bit++) {
      if ((changed >> bit) & 1) this.controls.send({ type: "button", bit, down: Boolean((event.buttons >> bit) & 1) });
    }
  }

  private scroll(event: NotchedWheelEvent): void {
    event.preventDefault();
    const unit = WHEEL_UNITS[event.deltaMode] ?? 1;
    const right = -(event.wheelDeltaX ?? -event.deltaX * unit);
    this.controls.move("wheel", right, -(event.wheelDeltaY ?? -event.deltaY * unit));
  }
}
