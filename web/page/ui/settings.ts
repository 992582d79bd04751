// The rows of the menu's page of settings.

import { CHOICES, type Settings } from "../settings";
import { element } from "./dom";

interface Wording<Value> {
  title: string;
  help: string;
  name(value: Value): string;
}

const onOrOff = (isOn: boolean): string => (isOn ? "On" : "Off");

const WORDING: { [Name in keyof Settings]: Wording<Settings[Name]> } = {
  megabits: {
    title: "Bit rate",
    help: "The most that the host may send.",
    name: (rate) => (rate ? `${rate} Mbit/s` : "Automatic"),
  },
  frameRate: {
    title: "Frame rate",
    help: "The most pictures in a second.",
    name: (rate) => (rate ? `${rate} fps` : "As this screen"),
  },
  size: {
    title: "Picture size",
    help: "The host shrinks a larger picture to fit.",
    name: (size) => (size === "screen" ? "As this screen" : size.replace("x", " × ")),
  },
  chroma: {
    title: "Colour detail",
    help: "Full keeps coloured text sharp.",
    name: (chroma) => ({ 0: "As the host", 420: "Reduced (4:2:0)", 444: "Full (4:4:4)" })[chroma],
  },
  touch: {
    title: "Touch",
    help: "Point at the picture, or push the pointer.",
    name: (touch) => ({ direct: "Direct", trackpad: "Trackpad" })[touch],
  },
  sound: { title: "Sound", help: "The host’s, in stereo.", name: onOrOff },
  statistics: { title: "Statistics", help: "Rate, loss and latency, in a corner.", name: onOrOff },
};

/** Each row changes `settings` in place, and then calls `onChange`. */
export function settingRows(settings: Settings, onChange: () => void): HTMLElement[] {
  const names = Object.keys(WORDING) as (keyof Settings)[];
  const offered = names.filter((name) => name !== "touch" || navigator.maxTouchPoints > 0);
  return offered.map((name) => settingRow(settings, name, onChange));
}

function settingRow<Name extends keyof Settings>(settings: Settings, name: Name, onChange: () => void): HTMLElement {
  const wording: Wording<Settings[Name]> = WORDING[name];
  const values = CHOICES[name] as readonly unknown[] as Settings[Name][];
  const select = element("select", { name }, ...values.map((value) => new Option(wording.name(value), String(value))));
  select.selectedIndex = values.indexOf(settings[name]);
  select.onchange = (): void => {
    settings[name] = values[select.selectedIndex] ?? settings[name];
    onChange();
  };
  const label = element("span", { class: "label" }, wording.title, element("small", {}, wording.help));
  return element("label", { class: "row" }, label, select);
}
