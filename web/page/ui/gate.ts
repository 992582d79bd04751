// The page that stands in front of the stream while there is none: pairing, connecting, and what went wrong.

import type { Phase } from "../../pkg/ondine";
import { button, type Child, element, fill, row } from "./dom";
import { icon } from "./icons";
import { navigateByArrows } from "./navigation";

const PIN_TITLE = "Enter the host’s PIN";

type Refused = Extract<Phase, { type: "refused" }>;

export interface GateActions {
  pair(pin: string): void;
  retry(): void;
}

function command(text: string): Node {
  return element("code", {}, text);
}

function forNewPin(): Child[] {
  return ["Run ", command("ondine peers add"), " on the host for a new PIN."];
}

export class Gate {
  private readonly title = element("h1");
  private readonly text = element("p", { "aria-live": "polite" });
  private readonly rest = element("div", { class: "rows" });
  private readonly pin = element("input", {
    name: "pin",
    "aria-label": "PIN",
    placeholder: "000 000",
    inputmode: "numeric",
    autocomplete: "off",
    enterkeyhint: "go",
    spellcheck: "false",
  });
  private readonly submit = element("button", { class: "primary" }, "Pair");
  /** It stays in the page through every answer, so that nothing that the user is typing is lost. */
  private readonly form = element(
    "form",
    { hidden: "" },
    element("div", { class: "field" }, this.pin, this.submit),
    this.keypad(),
  );
  readonly element = element(
    "section",
    { id: "gate" },
    element("header", {}, element("img", { src: "icon.svg", alt: "" }), "Ondine"),
    element("div", { class: "page" }, this.title, this.text, this.form, this.rest),
  );
  /** Whether a PIN has been sent, and its answer has not come. */
  private isPairing = false;

  constructor(private readonly actions: GateActions) {
    navigateByArrows(this.element);
    this.form.onsubmit = (event): void => {
      event.preventDefault();
      if (!this.isPairing) this.pair(this.pin.value);
    };
  }

  get isShown(): boolean {
    return !this.element.hidden;
  }

  pair(pin: string): void {
    if (this.form.hidden) this.askForPin();
    this.pin.value = pin;
    this.setPairing(true);
    this.actions.pair(pin);
  }

  /** `hasLeft` says that it was the user who ended the stream. */
  follow(phase: Phase, hasLeft = false): void {
    // The form may be up before the host has answered. What it says by then, and a PIN on its way, both stand.
    const isAsking = this.isShown && !this.form.hidden;
    if (phase.type === "connecting" || phase.type === "needsPin") {
      if (isAsking) return;
      if (phase.type === "connecting") this.showConnecting();
      else this.askForPin();
      return;
    }
    this.setPairing(false);
    if (phase.type === "refused") {
      this.showRefusal(phase);
    } else if (phase.type === "ended") {
      const title = hasLeft ? "Disconnected" : "The stream has ended";
      const text = hasLeft ? "Whatever runs on the host goes on running." : "The host has no more to show.";
      this.show(title, [text], row("play", "Connect again", this.actions.retry));
    } else {
      this.pin.value = "";
      this.element.hidden = true;
    }
  }

  showConnecting(): void {
    this.show("Connecting…", [location.host], element("div", { class: "spinner" }));
  }

  askForPin(): void {
    this.showForm(
      PIN_TITLE,
      ["The host shows one when it first starts, and ", command("ondine peers add"), " gives another."],
      false,
    );
  }

  showMalformedPin(): void {
    this.setPairing(false);
    this.showForm(PIN_TITLE, ["A PIN is 6 to 32 digits."], true);
  }

  showMissing(features: string[]): void {
    const list = element("ul", {}, ...features.map((feature) => element("li", {}, feature)));
    const advice = element("p", {}, "A recent Chrome, Edge or Firefox has all that is needed.");
    this.show("This browser cannot play", ["It lacks, or has turned off:"], list, advice);
  }

  showFailure(cause: string): void {
    this.show("The player has stopped", [cause], this.reloadRow());
  }

  private showRefusal({ reason, cause }: Refused): void {
    const tryAgain = row("retry", "Try again", this.actions.retry);
    switch (reason) {
      case "wrongPin":
        this.showForm(PIN_TITLE, ["That PIN is wrong. Three wrong guesses close the pairing."], true);
        break;
      case "notPaired":
        this.showForm(PIN_TITLE, ["Pairing is closed. ", ...forNewPin()], this.pin.value !== "");
        break;
      case "removed":
        this.showForm(PIN_TITLE, ["The host has removed this browser. ", ...forNewPin()], true);
        break;
      case "unreachable": {
        const text = `Check that it is running, that its firewall lets in UDP port ${location.port || 443}, that this is the address which it prints, and that this device’s clock is right.`;
        this.show("Cannot reach the host", [text], tryAgain);
        break;
      }
      case "full":
        this.show("The host is full", ["It has as many players as it takes."], tryAgain);
        break;
      case "version":
        this.show("The host has been updated", ["This page is from its earlier version."], this.reloadRow());
        break;
      case "other":
        this.show("Cannot play", [`${cause.charAt(0).toUpperCase()}${cause.slice(1)}.`], tryAgain);
        break;
    }
  }

  private reloadRow(): HTMLElement {
    return row("retry", "Reload the page", () => location.reload());
  }

  private show(title: string, text: Child[], ...rest: HTMLElement[]): void {
    this.write(title, text, false);
    this.form.hidden = true;
    fill(this.rest, ...rest);
    this.rest.querySelector("button")?.focus();
  }

  private showForm(title: string, text: Child[], isWarning: boolean): void {
    this.write(title, text, isWarning);
    this.form.hidden = false;
    fill(this.rest);
    if (!this.form.contains(document.activeElement)) this.pin.focus();
  }

  private write(title: string, text: Child[], isWarning: boolean): void {
    this.element.hidden = false;
    this.title.textContent = title;
    fill(this.text, ...text);
    this.text.classList.toggle("warning", isWarning);
  }

  private setPairing(isPairing: boolean): void {
    // The next digit replaces a PIN that was refused.
    if (this.isPairing && !isPairing) this.pin.select();
    this.isPairing = isPairing;
    this.submit.textContent = isPairing ? "Pairing…" : "Pair";
  }

  /** For a gamepad, which has no digits. The style sheet shows it once one has been used. */
  private keypad(): HTMLElement {
    const type = (digit: string): void => {
      this.pin.setRangeText(digit, this.pin.selectionStart ?? 0, this.pin.selectionEnd ?? 0, "end");
    };
    const erase = (): void => {
      this.pin.value = this.pin.value.slice(0, -1);
    };
    const digits = [..."1234567890"].map((digit) => button({}, () => type(digit), digit));
    return element("div", { class: "keypad" }, ...digits, button({ "aria-label": "Erase" }, erase, icon("erase")));
  }
}
