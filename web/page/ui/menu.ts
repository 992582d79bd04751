// The menu that opens over a stream.

import type { AppEntry } from "../../pkg/ondine";
import { CHORDS, type Chord } from "../input/keyboard";
import { isFullscreen } from "../screen";
import type { Settings } from "../settings";
import { type Child, element, fill, iconButton, row } from "./dom";
import type { IconName } from "./icons";
import { navigateByArrows } from "./navigation";
import { settingRows } from "./settings";

/** What the menu offers. */
export interface MenuContext {
  host: string;
  apps: AppEntry[];
  /** Whether the mouse is captured when the menu closes, if it can be at all. */
  capturesMouse: boolean | undefined;
  takesInput: boolean;
  takesPaste: boolean;
}

export interface MenuActions {
  /** Does what the chord of that name does. */
  perform(chord: Chord): void;
  showKeyboard(): void;
  startApp(name: string): void;
  endApp(name: string): void;
  onSettingsChange(): void;
  onClose(): void;
}

type View = { type: "main" | "settings" | "apps" } | { type: "app"; name: string };

export class Menu {
  readonly element = element("dialog", { id: "menu", "aria-labelledby": "menu-title" });
  private view: View = { type: "main" };

  constructor(
    private readonly context: () => MenuContext,
    private readonly settings: Settings,
    private readonly actions: MenuActions,
  ) {
    navigateByArrows(this.element);
    this.element.addEventListener("keydown", (event) => {
      if (event.key !== "Escape") return;
      // The host must not get the key that closes the menu.
      event.preventDefault();
      event.stopPropagation();
      this.back();
    });
    // A phone's own Back button closes a dialog.
    this.element.onclose = (): void => {
      if (!this.isOpen) actions.onClose();
    };
    this.element.onclick = (event): void => {
      if (event.target === this.element) this.close();
    };
  }

  get isOpen(): boolean {
    return this.element.open;
  }

  open(): void {
    this.element.showModal();
    this.go({ type: "main" });
  }

  close(): void {
    if (!this.isOpen) return;
    this.element.close();
    // The dialog's own event comes too late for the next key.
    this.actions.onClose();
  }

  back(): void {
    if (this.view.type === "main") this.close();
    else this.go({ type: this.view.type === "app" ? "apps" : "main" });
  }

  /** Shows a change of the context, with the focus where it was. */
  refresh(): void {
    if (!this.isOpen || this.view.type === "settings") return;
    const focused = this.controls().findIndex((control) => control.matches(":focus"));
    this.go(this.view, Math.max(focused, 0));
  }

  private controls(): HTMLElement[] {
    return [...this.element.querySelectorAll<HTMLElement>(".rows button, .rows select")];
  }

  private go(view: View, focused = 0): void {
    this.view = view;
    const context = this.context();
    if (view.type === "app") this.show(view.name, ...this.appRows(view.name));
    else if (view.type === "apps") this.show("Apps", ...this.appList(context.apps));
    else if (view.type === "settings")
      this.show("Settings", ...settingRows(this.settings, this.actions.onSettingsChange));
    else this.show(context.host || "Ondine", ...this.mainRows(context));
    (this.controls()[focused] ?? this.element.querySelector("button"))?.focus();
  }

  private show(title: string, ...rows: Child[]): void {
    const isMain = this.view.type === "main";
    const back = iconButton(isMain ? "close" : "back", isMain ? "Close" : "Back", () => this.back());
    const heading = element("h1", { id: "menu-title" }, element("bdi", {}, title));
    const body = element("div", { class: `rows ${this.view.type}` }, ...rows);
    fill(this.element, element("div", { class: "panel" }, element("header", {}, back, heading), body));
  }

  /** A row that closes the menu, so that its action finds the way to the host open. */
  private closing(name: IconName, title: string, action: () => void): HTMLElement {
    return row(name, title, () => {
      this.close();
      action();
    });
  }

  private mainRows({ apps, capturesMouse, takesInput, takesPaste }: MenuContext): Child[] {
    const chordRow = (name: IconName, title: string, chord: Chord): HTMLElement =>
      this.closing(name, title, () => this.actions.perform(chord));
    const running = apps.filter((app) => app.runs).length;
    const chords = Object.entries(CHORDS).map(([code, name]) =>
      element("span", {}, element("kbd", {}, code.slice(-1)), name),
    );
    return [
      row("play", "Resume", () => this.close()),
      apps.length > 0 &&
        row("screen", "Apps", () => this.go({ type: "apps" }), running > 0 ? `${running} running` : undefined),
      row("sliders", "Settings", () => this.go({ type: "settings" })),
      document.fullscreenEnabled &&
        chordRow("fullscreen", isFullscreen() ? "Leave fullscreen" : "Fullscreen", "Fullscreen"),
      capturesMouse !== undefined &&
        row("mouse", capturesMouse ? "Free the mouse" : "Capture the mouse", () => this.actions.perform("Capture")),
      takesInput && this.closing("keyboard", "On-screen keyboard", this.actions.showKeyboard),
      takesPaste && chordRow("paste", "Paste on the host", "Paste"),
      row("leave", "Disconnect", () => this.actions.perform("Disconnect")),
      element("div", { class: "chords" }, element("p", {}, "In the stream, hold Ctrl+Alt+Shift and press:"), ...chords),
    ];
  }

  private appList(apps: AppEntry[]): Child[] {
    return apps.map(({ name, runs }) =>
      runs
        ? row("screen", name, () => this.go({ type: "app", name }), "Running")
        : this.closing("play", name, () => this.actions.startApp(name)),
    );
  }

  private appRows(name: string): Child[] {
    return [
      element("p", {}, "It is running. If you end it, whatever it has not saved is lost."),
      row("play", "Keep it running", () => this.close()),
      this.closing("stop", "End it", () => this.actions.endApp(name)),
    ];
  }
}
