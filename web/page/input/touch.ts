// Fingers as a mouse. A tap clicks, two fingers scroll, and a tap with two is a right click.
//
// Directly, a finger points where it is, drags as it moves, and right-clicks when it is held still.
// As a trackpad, it moves the pointer by its own movement, and drags after it has been held still.

import type { Stage } from "../stage";
import { type Controls, LEFT_BUTTON, RIGHT_BUTTON } from "./controls";

/** A finger that stays within this many CSS pixels has not moved. */
const SLOP = 8;
const HOLD_MS = 500;
/** A game that polls its buttons once a frame would miss a shorter click. */
const CLICK_MS = 40;
/** 120ths of a notch for each CSS pixel that the fingers move. */
const SCROLL_SPEED = 3;
const TRACKPAD_SPEED = 2;

/** What the fingers that are down have turned out to be doing. */
type Gesture = "tap" | "twoFingerTap" | "point" | "drag" | "scroll" | "done";

export class Touch {
  isTrackpad = false;
  /** Where each finger landed, and where it was last acted on. */
  private readonly fingers = new Map<number, { first: PointerEvent; last: PointerEvent }>();
  private gesture: Gesture = "done";
  private holdTimer: number | undefined;
  private click: { bit: number; timer: number } | undefined;

  constructor(
    private readonly stage: Stage,
    private readonly controls: Controls,
  ) {
    const listen = (
      type: `pointer${"down" | "move" | "up" | "cancel"}`,
      handle: (event: PointerEvent) => void,
    ): void => {
      stage.element.addEventListener(type, (event) => {
        if (event.pointerType === "touch") handle(event);
      });
    };
    listen("pointerdown", (event) => this.land(event));
    listen("pointermove", (event) => this.move(event));
    listen("pointerup", (event) => this.lift(event));
    listen("pointercancel", (event) => this.lift(event));
  }

  private land(event: PointerEvent): void {
    this.fingers.set(event.pointerId, { first: event, last: event });
    this.endClick();
    clearTimeout(this.holdTimer);
    if (this.fingers.size === 1) {
      this.gesture = "tap";
      this.holdTimer = setTimeout(() => this.hold(), HOLD_MS);
      if (!this.isTrackpad) this.controls.send(this.stage.positionOf(event));
    } else if (this.gesture === "tap") {
      this.gesture = "twoFingerTap";
    }
  }

  private hold(): void {
    if (this.gesture !== "tap") return;
    this.gesture = this.isTrackpad ? "drag" : "done";
    if (this.isTrackpad) this.button(LEFT_BUTTON, true);
    else this.startClick(RIGHT_BUTTON);
  }

  private move(event: PointerEvent): void {
    const finger = this.fingers.get(event.pointerId);
    if (!finger) return;
    if (this.gesture === "tap" || this.gesture === "twoFingerTap") {
      if (Math.hypot(event.clientX - finger.first.clientX, event.clientY - finger.first.clientY) < SLOP) return;
      if (this.gesture === "twoFingerTap") this.gesture = "scroll";
      else this.gesture = this.isTrackpad ? "point" : "drag";
      if (this.gesture === "drag") this.button(LEFT_BUTTON, true);
    }
    const [right, down] = [event.clientX - finger.last.clientX, event.clientY - finger.last.clientY];
    finger.last = event;
    if (this.gesture === "scroll") {
      // The page follows the fingers, and each of them brings its share.
      const speed = -SCROLL_SPEED / this.fingers.size;
      this.controls.move("wheel", speed * right, speed * down);
    } else if (this.gesture !== "done" && event.isPrimary) {
      if (this.isTrackpad) this.controls.move("motion", TRACKPAD_SPEED * right, TRACKPAD_SPEED * down);
      else this.controls.send(this.stage.positionOf(event));
    }
  }

  private lift(event: PointerEvent): void {
    if (!this.fingers.delete(event.pointerId)) return;
    const wasLifted = event.type === "pointerup";
    if (this.gesture === "drag") this.button(LEFT_BUTTON, false);
    if (this.gesture === "tap" && wasLifted) this.startClick(LEFT_BUTTON);
    if (this.gesture === "twoFingerTap" && wasLifted) this.startClick(RIGHT_BUTTON);
    this.gesture = "done";
  }

  private startClick(bit: number): void {
    this.button(bit, true);
    this.click = { bit, timer: setTimeout(() => this.endClick(), CLICK_MS) };
  }

  private endClick(): void {
    if (!this.click) return;
    clearTimeout(this.click.timer);
    this.button(this.click.bit, false);
    this.click = undefined;
  }

  private button(bit: number, down: boolean): void {
    this.controls.send({ type: "button", bit, down });
  }
}
