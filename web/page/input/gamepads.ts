// Gamepads: their state goes to the host or steers the menu, and the host's rumble comes back.

import type { Report } from "../../pkg/ondine";
import type { Step } from "../ui/navigation";
import type { Controls } from "./controls";

const MAX_PADS = 4;
/** Browsers have no events for a pad's buttons, and read the devices about this often. */
const POLL_MS = 4;
/** For each bit of the protocol's buttons, the button of the standard layout that sets it. */
const BUTTON_OF_BIT = [0, 1, 2, 3, 4, 5, 8, 9, 16, 10, 11, 12, 13, 14, 15];
const [LEFT_TRIGGER, RIGHT_TRIGGER] = [6, 7];
/** Both shoulders, select and start. */
const MENU_CHORD = 0b1111 << 4;
const STEP_OF_BIT: [number, Step][] = [
  [0, "choose"],
  [1, "back"],
  [11, "up"],
  [12, "down"],
  [13, "left"],
  [14, "right"],
];
/** How far the stick must lean to move through a menu. */
const LEAN = 0.6;
const [FIRST_REPEAT_MS, REPEAT_MS] = [400, 120];
/** The longest effect that a browser plays. */
const LONGEST_RUMBLE_MS = 5000;

type Rumble = Extract<Report, { type: "rumble" }>;

export interface PadListener {
  onMenu(): void;
  /** A step through whatever is shown in front of the stream. */
  onStep(step: Step): void;
}

/** What is known of the pad that has one of the host's indices. */
interface Slot {
  /** The browser's index for it. */
  index: number;
  buttons: number;
  /** Buttons that were pressed for the menu, which the host must not get while they stay down. */
  withheld: number;
  step?: { step: Step; repeatAt: number } | undefined;
  /** The last state that was sent, with the activation in which it was. */
  sent?: string;
  rumble?: Rumble | undefined;
}

export class Gamepads {
  private readonly slots = new Array<Slot | undefined>(MAX_PADS).fill(undefined);
  private timer: number | undefined;

  constructor(
    private readonly controls: Controls,
    private readonly listener: PadListener,
  ) {
    addEventListener("gamepadconnected", () => {
      this.timer ??= setInterval(() => this.poll(), POLL_MS);
    });
  }

  rumble(rumble: Rumble): void {
    const slot = this.slots[rumble.pad];
    const motors = slot && navigator.getGamepads()[slot.index]?.vibrationActuator;
    if (!slot || !motors || !this.controls.isOpen) return;
    slot.rumble = rumble;
    const { strong, weak, milliseconds } = rumble;
    const duration = Math.min(milliseconds || LONGEST_RUMBLE_MS, LONGEST_RUMBLE_MS);
    const carryOn = (result: GamepadHapticsResult): void => {
      if (result !== "complete" || slot.rumble !== rumble || duration === milliseconds || strong + weak === 0) return;
      this.rumble({ ...rumble, milliseconds: milliseconds && milliseconds - duration });
    };
    // A pad without two motors refuses, and then stays still.
    motors
      .playEffect("dual-rumble", { duration, strongMagnitude: strong, weakMagnitude: weak })
      .then(carryOn, () => {});
  }

  private poll(): void {
    const pads = navigator.getGamepads();
    for (const pad of pads) {
      const free = this.slots.indexOf(undefined);
      if (!pad || free < 0 || this.slots.some((slot) => slot?.index === pad.index)) continue;
      this.slots[free] = { index: pad.index, buttons: 0, withheld: 0 };
    }
    this.slots.forEach((slot, index) => {
      if (!slot) return;
      const pad = pads[slot.index] ?? undefined;
      // One that has been unplugged is read once more, as a pad at rest.
      this.read(index, slot, pad);
      if (!pad) this.slots[index] = undefined;
    });
    if (this.slots.some(Boolean)) return;
    clearInterval(this.timer);
    this.timer = undefined;
  }

  private read(index: number, slot: Slot, pad: Gamepad | undefined): void {
    const buttons = BUTTON_OF_BIT.reduce(
      (bits, button, bit) => bits | (Number(pad?.buttons[button]?.pressed ?? 0) << bit),
      0,
    );
    const axis = (number: number): number => pad?.axes[number] ?? 0;
    const holdsChord = (buttons: number): boolean => (buttons & MENU_CHORD) === MENU_CHORD;
    const isChord = holdsChord(buttons) && !holdsChord(slot.buttons);
    slot.buttons = buttons;
    const isForHost = this.controls.isOpen && !isChord;
    slot.withheld = isForHost ? slot.withheld & buttons : buttons;
    const step = this.stepOf(slot, axis(0), axis(1));

    if (isForHost) {
      const trigger = (button: number): number => pad?.buttons[button]?.value ?? 0;
      const state = {
        buttons: buttons & ~slot.withheld,
        sticks: [axis(0), axis(1), axis(2), axis(3)] as [number, number, number, number],
        triggers: [trigger(LEFT_TRIGGER), trigger(RIGHT_TRIGGER)] as [number, number],
      };
      const sent = JSON.stringify([this.controls.activation, state]);
      if (sent !== slot.sent) this.controls.send({ type: "pad", index, ...state });
      slot.sent = sent;
      return;
    }
    if (slot.rumble) pad?.vibrationActuator?.reset().catch(console.warn);
    slot.rumble = undefined;
    if (!document.hasFocus()) return;
    if (isChord) this.listener.onMenu();
    else if (step) this.listener.onStep(step);
  }

  /** The step that has just been made, or a direction that has been held long enough to repeat. */
  private stepOf(slot: Slot, right: number, down: number): Step | undefined {
    let step = STEP_OF_BIT.find(([bit]) => (slot.buttons >> bit) & 1)?.[1];
    if (Math.abs(down) > LEAN) step ??= down > 0 ? "down" : "up";
    if (Math.abs(right) > LEAN) step ??= right > 0 ? "right" : "left";
    const now = performance.now();
    const isHeld = step === slot.step?.step;
    if (isHeld && (!slot.step || step === "choose" || step === "back" || now < slot.step.repeatAt)) return undefined;
    slot.step = step && { step, repeatAt: now + (isHeld ? REPEAT_MS : FIRST_REPEAT_MS) };
    return step;
  }
}
