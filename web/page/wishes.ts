// What to ask of the host, from the settings and the screen.

import type { PageWishes } from "../pkg/ondine";
import { isTouchScreen } from "./screen";
import type { Settings } from "./settings";

/** Firefox loses datagrams above this rate, and stalls far above it. The host has a limit for the others. */
const FIREFOX_MEGABITS = 50;
/**
 * A browser takes about a tenth of a millisecond over each datagram, so the host's limit would cost it a
 * whole core. A device with only two, such as a television, needs both for the picture.
 */
const TWO_CORE_MEGABITS = 10;
/** A hidden page shows nothing, but goes on playing the sound. */
const HIDDEN_FRAME_RATE = 1;

export interface Circumstances {
  refreshRate: number;
  canPlaySound: boolean;
  drawsPointer: boolean;
}

export function wishesFor(settings: Settings, { refreshRate, canPlaySound, drawsPointer }: Circumstances): PageWishes {
  const [width = 0, height = 0] = settings.size === "screen" ? screenSize() : settings.size.split("x").map(Number);
  return {
    megabits: settings.megabits || automaticMegabits(),
    frameRate: document.hidden ? HIDDEN_FRAME_RATE : settings.frameRate,
    refreshRate: settings.frameRate ? 0 : refreshRate,
    width,
    height,
    chroma: settings.chroma,
    playsSound: settings.sound && canPlaySound,
    drawsPointer,
  };
}

function automaticMegabits(): number {
  if (navigator.hardwareConcurrency <= 2) return TWO_CORE_MEGABITS;
  return navigator.userAgent.includes("Firefox") ? FIREFOX_MEGABITS : 0;
}

/** In device pixels. A window can be larger than its screen, as when it spans two. */
function screenSize(): number[] {
  const sides = [Math.max(screen.width, innerWidth), Math.max(screen.height, innerHeight)];
  // A phone is taken on its side, so that turning it does not restart the stream.
  if (isTouchScreen()) sides.sort((a, b) => b - a);
  return sides.map((side) => Math.round(side * devicePixelRatio));
}
