// The on-screen keyboard. A phone's own gives text and not keys, and has no Esc, Ctrl or arrows, so this one
// is drawn here. Its keys travel by position, and are labelled as on a US keyboard.

import type { Controls } from "../input/controls";
import { element, fill } from "./dom";

interface KeyCap {
  /** That of a `KeyboardEvent`, or `SWITCH`. */
  code: string;
  label: string;
  shifted?: string | undefined;
  width?: "wide" | "space";
}

/** The key that shows the other layer. */
const SWITCH = "switch";
/** These stay down until the next key has been pressed. */
const MODIFIERS = /^(Shift|Control|Alt|Meta)/;

const letters = (row: string): KeyCap[] =>
  [...row].map((letter) => ({ code: `Key${letter}`, label: letter.toLowerCase(), shifted: letter }));
const sign = (code: string, [label = "", shifted]: string): KeyCap => ({ code, label, shifted });
const named = (code: string, label = code): KeyCap => ({ code, label, width: "wide" });

const DIGITS = ["1!", "2@", "3#", "4$", "5%", "6^", "7&", "8*", "9(", "0)"].map((pair) =>
  sign(`Digit${pair[0]}`, pair),
);
const [SHIFT, BACKSPACE] = [named("ShiftLeft", "Shift"), named("Backspace", "⌫")];
const [CONTROL, ALT] = [named("ControlLeft", "Ctrl"), named("AltLeft", "Alt")];
const SPACE: KeyCap = { code: "Space", label: "Space", width: "space" };

const LAYERS: KeyCap[][][] = [
  [
    DIGITS,
    letters("QWERTYUIOP"),
    [...letters("ASDFGHJKL"), sign("Period", ".>")],
    [SHIFT, ...letters("ZXCVBNM"), BACKSPACE],
    [named(SWITCH, "More"), named("Escape", "Esc"), CONTROL, ALT, SPACE, named("Tab"), named("Enter")],
  ],
  [
    Array.from({ length: 12 }, (_, index) => named(`F${index + 1}`)),
    [
      sign("Backquote", "`~"),
      sign("Minus", "-_"),
      sign("Equal", "=+"),
      sign("BracketLeft", "[{"),
      sign("BracketRight", "]}"),
      sign("Backslash", "\\|"),
      sign("Semicolon", ";:"),
      sign("Quote", "'\""),
      sign("Comma", ",<"),
      sign("Slash", "/?"),
    ],
    [
      named("CapsLock", "Caps"),
      named("Insert", "Ins"),
      named("Home"),
      named("PageUp", "PgUp"),
      named("PrintScreen", "Print"),
      named("ArrowUp", "↑"),
      BACKSPACE,
    ],
    [
      SHIFT,
      named("Delete", "Del"),
      named("End"),
      named("PageDown", "PgDn"),
      named("ArrowLeft", "←"),
      named("ArrowDown", "↓"),
      named("ArrowRight", "→"),
    ],
    [named(SWITCH, "abc"), named("MetaLeft", "Super"), CONTROL, ALT, SPACE, named("AltRight", "AltGr"), named("Enter")],
  ],
];

export class ScreenKeyboard {
  readonly element = element("section", { id: "keyboard", hidden: "", "aria-label": "On-screen keyboard" });
  private layer = 0;
  private readonly down = new Set<string>();
  private keys: { cap: KeyCap; button: HTMLElement }[] = [];

  constructor(private readonly controls: Controls) {
    this.element.oncontextmenu = (event): void => event.preventDefault();
    this.lay();
  }

  get isShown(): boolean {
    return !this.element.hidden;
  }

  show(isShown: boolean): void {
    this.element.hidden = !isShown;
    if (!isShown) this.release();
  }

  release(): void {
    for (const code of this.down) this.set(code, false);
  }

  private lay(): void {
    this.keys = [];
    const rows = (LAYERS[this.layer] ?? []).map((caps) => element("div", {}, ...caps.map((cap) => this.key(cap))));
    fill(this.element, ...rows);
    this.label();
  }

  private key(cap: KeyCap): HTMLElement {
    const { code } = cap;
    const button = element("button", { type: "button", tabindex: "-1", class: cap.width ?? "", "data-code": code });
    this.keys.push({ cap, button });
    button.onpointerdown = (event): void => {
      event.preventDefault();
      if (code === SWITCH) {
        this.releaseWhere((held) => !MODIFIERS.test(held));
        this.layer = (this.layer + 1) % LAYERS.length;
        this.lay();
        return;
      }
      button.setPointerCapture(event.pointerId);
      this.set(code, !MODIFIERS.test(code) || !this.down.has(code));
    };
    button.onlostpointercapture = (): void => {
      if (MODIFIERS.test(code)) return;
      this.set(code, false);
      this.releaseWhere((held) => MODIFIERS.test(held));
    };
    return button;
  }

  private releaseWhere(isMeant: (code: string) => boolean): void {
    for (const code of [...this.down].filter(isMeant)) this.set(code, false);
  }

  private set(code: string, down: boolean): void {
    if (down) this.down.add(code);
    else this.down.delete(code);
    this.controls.send({ type: "key", code, down });
    this.label();
  }

  private label(): void {
    for (const { cap, button } of this.keys) {
      button.textContent = (this.down.has(SHIFT.code) && cap.shifted) || cap.label;
      button.classList.toggle("down", this.down.has(cap.code));
    }
  }
}
