// Line drawings, on the native player's grid from -12 to 12.

const PATHS = {
  back: "M3-7-4 0 3 7",
  close: "M-7-7 7 7M7-7-7 7",
  erase: "M-11 0-5-8H11V8H-5ZM-1-3 5 3M-1 3 5-3",
  fullscreen: "M-9-3V-9H-3M3-9H9V-3M9 3V9H3M-3 9H-9V3",
  keyboard: "M-11-7H11V7H-11ZM-6-2h.1M-2-2h.1M2-2h.1M6-2h.1M-5 3H5",
  leave: "M-1-9H-10V9H-1M-3 0H10M5-5 10 0 5 5",
  menu: "M-9-7H9M-9 0H9M-9 7H9",
  mouse: "M-6-10 8 3 0 4-6 10Z",
  paste: "M-4-8H-8V10H8V-8H4M-4-10H4V-5H-4Z",
  play: "M-6-9 9 0-6 9Z",
  retry: "M8 3A8.5 8.5 0 1 1 7-5M8-10V-4H2",
  screen: "M-11-9H11V5H-11ZM0 5V10M-5 10H5",
  sliders: "M-10-7H10M-10 0H10M-10 7H10M4-10V-4M-5-3V3M2 4V10",
  stop: "M-8-8H8V8H-8Z",
} as const;
const SVG = "http://www.w3.org/2000/svg";

export type IconName = keyof typeof PATHS;

export function icon(name: IconName): SVGElement {
  const [drawing, path] = [document.createElementNS(SVG, "svg"), document.createElementNS(SVG, "path")];
  drawing.setAttribute("viewBox", "-12 -12 24 24");
  drawing.setAttribute("aria-hidden", "true");
  drawing.classList.add("icon");
  path.setAttribute("d", PATHS[name]);
  drawing.append(path);
  return drawing;
}
