// This device's screen: its refresh rate, fullscreen, and keeping it awake.

const REFRESH_RATES = [60, 75, 90, 100, 120, 144, 165, 240];
const TIMED_REFRESHES = 16;
export const LEAST_REFRESH_RATE = 60;

/** Chromium's way to get the keys that the browser and the desktop would keep. */
interface KeyboardLock {
  keyboard?: { lock?: () => Promise<void> };
}

/** Whether a finger is the main way to point. */
export function isTouchScreen(): boolean {
  return matchMedia("(pointer: coarse)").matches;
}

/** No browser says it, so some refreshes are timed. A busy page misses some, so the quicker ones count. */
export async function measureRefreshRate(): Promise<number> {
  const intervals: number[] = [];
  let last = await new Promise(requestAnimationFrame);
  while (intervals.length < TIMED_REFRESHES) {
    const now = await new Promise(requestAnimationFrame);
    intervals.push(now - last);
    last = now;
  }
  const measured = 1000 / (intervals.sort((a, b) => a - b)[TIMED_REFRESHES / 4] || 1);
  return REFRESH_RATES.reduce((best, rate) => (Math.abs(rate - measured) < Math.abs(best - measured) ? rate : best));
}

export function isFullscreen(): boolean {
  return Boolean(document.fullscreenElement);
}

/** Enters fullscreen, and returns whether keys such as Esc and Alt+Tab now reach the page. */
export async function enterFullscreen(): Promise<boolean> {
  let hasKeys = false;
  const options = {
    navigationUI: "hide",
    // Firefox and Safari take the lock as an option. A browser that knows the option reads it.
    get keyboardLock(): "browser" {
      hasKeys = true;
      return "browser";
    },
  } as const;
  await document.documentElement.requestFullscreen(options);
  const locked = (navigator as KeyboardLock).keyboard?.lock?.().then(
    () => true,
    () => false,
  );
  return (await locked) ?? hasKeys;
}

/** Keeps the screen from dimming, which a gamepad alone would not. */
export class WakeLock {
  private lock: Promise<WakeLockSentinel | undefined> | undefined;

  /** A browser drops the lock of a hidden page, so call this again whenever the page is hidden or shown. */
  hold(isWanted: boolean): void {
    if (isWanted && !document.hidden) {
      // It is refused on a low battery, and then the screen dims as usual.
      this.lock ??= navigator.wakeLock?.request("screen").catch(() => undefined);
    } else {
      this.lock?.then((lock) => lock?.release()).catch(console.warn);
      this.lock = undefined;
    }
  }
}
