// The few buttons over the picture. A finger always has them. For a mouse they keep out of the way, and come
// when the stream starts, and when the pointer reaches the top edge or leaves the window.

import { element, iconButton } from "./dom";

const SHOWN_FOR_MS = 2500;
/** In CSS pixels. The buttons lie lower, so what the host has at its top edge can still be clicked. */
const EDGE = 4;

export interface ToolbarActions {
  openMenu(): void;
  toggleKeyboard(): void;
  toggleFullscreen(): void;
}

export class Toolbar {
  readonly element: HTMLElement;
  private readonly keyboard: HTMLElement;
  private timer: number | undefined;

  constructor(actions: ToolbarActions) {
    this.keyboard = iconButton("keyboard", "On-screen keyboard", actions.toggleKeyboard);
    this.element = element(
      "nav",
      { id: "toolbar", hidden: "" },
      iconButton("menu", "Menu (Ctrl+Alt+Shift+M)", actions.openMenu),
      this.keyboard,
      document.fullscreenEnabled && iconButton("fullscreen", "Fullscreen (Ctrl+Alt+Shift+F)", actions.toggleFullscreen),
    );
    // A button that kept the focus would be pressed again by the keys of a view-only stream.
    this.element.onmousedown = (event): void => event.preventDefault();
    addEventListener("pointermove", (event) => {
      if (event.pointerType === "touch" || (event.clientY <= EDGE && !document.pointerLockElement)) this.reveal();
    });
    addEventListener("pointerdown", (event) => {
      if (event.pointerType === "touch") this.reveal();
    });
    document.documentElement.addEventListener("mouseleave", () => this.reveal());
  }

  show(isShown: boolean, takesInput: boolean): void {
    if (isShown && this.element.hidden) this.reveal();
    this.element.hidden = !isShown;
    this.keyboard.hidden = !takesInput;
  }

  private reveal(): void {
    this.element.classList.add("revealed");
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.element.classList.remove("revealed"), SHOWN_FOR_MS);
  }
}
