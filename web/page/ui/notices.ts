// Sentences near the bottom of the picture: one for a state that lasts, and a few that pass.

import { element } from "./dom";

/** Long enough to read two lines. */
const SHOWN_FOR_MS = 5000;
/** A further one takes the place of the oldest. */
const MOST_PASSING = 3;

export class Notices {
  private readonly passing = element("div");
  private readonly lasting = element("p", { hidden: "" });
  readonly element = element("div", { id: "notices", role: "status" }, this.passing, this.lasting);

  setLasting(text: string | undefined): void {
    this.lasting.hidden = !text;
    if (this.lasting.textContent !== (text ?? "")) this.lasting.textContent = text ?? "";
  }

  announce(text: string): void {
    [...this.passing.children].find((shown) => shown.textContent === text)?.remove();
    if (this.passing.childElementCount === MOST_PASSING) this.passing.firstElementChild?.remove();
    const notice = this.passing.appendChild(element("p", {}, text));
    setTimeout(() => notice.remove(), SHOWN_FOR_MS);
  }
}
