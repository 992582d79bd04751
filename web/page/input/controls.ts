// The way from every input device to the host, which is open only while the stream has the user's attention.

import type { Command, PageInput } from "../../pkg/ondine";

/** The buttons of a mouse, by their bit in a `MouseEvent`'s `buttons`. */
export const LEFT_BUTTON = 0;
export const RIGHT_BUTTON = 1;

export class Controls {
  /** Rises each time that the way opens. A device then says its state again. */
  activation = 0;
  private open = false;
  /** What is left over of movements that were sent as whole numbers. */
  private readonly rests = { motion: { x: 0, y: 0 }, wheel: { x: 0, y: 0 } };

  constructor(private readonly post: (command: Command) => void) {}

  get isOpen(): boolean {
    return this.open;
  }

  /** Closing the way lets go of whatever is held. */
  setOpen(isOpen: boolean): void {
    if (isOpen === this.open) return;
    this.release();
    this.open = isOpen;
  }

  release(): void {
    this.command({ type: "release" });
    this.activation += 1;
  }

  command(command: Command): void {
    if (this.open) this.post(command);
  }

  send(input: PageInput): void {
    this.command({ type: "input", input });
  }

  /** Moves the pointer, or turns the wheel, to the right and down by amounts that may be fractions. */
  move(what: "motion" | "wheel", right: number, down: number): void {
    const rest = this.rests[what];
    const [x, y] = [Math.trunc(rest.x + right), Math.trunc(rest.y + down)];
    this.rests[what] = { x: rest.x + right - x, y: rest.y + down - y };
    if (x === 0 && y === 0) return;
    this.send(what === "motion" ? { type: what, right: x, down: y } : { type: what, right: x, up: -y });
  }
}
