// The user's settings, which the browser remembers for each host.

const STORAGE_KEY = "settings";

/** The values of each setting, with its default first. A limit of 0 is the host's or the screen's own. */
export const CHOICES = {
  megabits: [0, 5, 10, 15, 20, 30, 50, 75, 100, 150, 200],
  frameRate: [0, 30, 40, 60, 90, 120, 144, 165, 240],
  size: ["screen", "960x540", "1280x720", "1280x800", "1920x1080", "2560x1440", "3840x2160"],
  chroma: [0, 420, 444],
  touch: ["direct", "trackpad"],
  sound: [true, false],
  statistics: [false, true],
} as const;

export type Settings = { -readonly [Name in keyof typeof CHOICES]: (typeof CHOICES)[Name][number] };

/** A value that is missing, or is not one of its choices, gives way to the default. */
export function loadSettings(): Settings {
  const saved: Record<string, unknown> = Object(recall(STORAGE_KEY));
  const entries = Object.entries<readonly unknown[]>(CHOICES).map(([name, choices]) => [
    name,
    choices.includes(saved[name]) ? saved[name] : choices[0],
  ]);
  return Object.fromEntries(entries);
}

export function saveSettings(settings: Settings): void {
  remember(STORAGE_KEY, settings);
}

/** What `remember` stored, or `null`. A browser may refuse a page any storage, and then nothing is kept. */
export function recall(key: string): unknown {
  try {
    return JSON.parse(localStorage.getItem(key) ?? "null");
  } catch {
    return null;
  }
}

export function remember(key: string, value: unknown): void {
  try {
    localStorage.setItem(key, JSON.stringify(value));
  } catch (error) {
    console.warn(error);
  }
}
