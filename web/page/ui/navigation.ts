// Moving through a page with the arrow keys, a gamepad or a television's remote control.

export type Step = "up" | "down" | "left" | "right" | "choose" | "back";

const STEP_OF_KEY: Partial<Record<string, Step>> = {
  ArrowUp: "up",
  ArrowDown: "down",
  ArrowLeft: "left",
  ArrowRight: "right",
};
/** A control that lies to one side of the way counts as this much further off. */
const SIDEWAYS_COST = 4;

export function navigateByArrows(page: HTMLElement): void {
  page.addEventListener("keydown", (event) => {
    const step = STEP_OF_KEY[event.key];
    const movesCaret = event.target instanceof HTMLInputElement && (step === "left" || step === "right");
    if (!step || movesCaret) return;
    event.preventDefault();
    navigate(page, step);
  });
}

/** Takes any step but `back`, whose meaning is the page's own. */
export function navigate(page: HTMLElement, step: Step): void {
  const controls = [...page.querySelectorAll<HTMLElement>("button, input, select")].filter(
    (control) => control.offsetParent && !control.matches(":disabled"),
  );
  const focused = controls.find((control) => control === document.activeElement);
  if (!focused) {
    controls[0]?.focus();
  } else if (focused instanceof HTMLSelectElement && (step === "left" || step === "right" || step === "choose")) {
    focused.selectedIndex = (focused.selectedIndex + (step === "left" ? -1 : 1) + focused.length) % focused.length;
    focused.dispatchEvent(new Event("change"));
  } else if (step === "choose") {
    focused.click();
  } else if (step !== "back") {
    nearest(controls, focused, step)?.focus();
  }
}

function nearest(controls: HTMLElement[], from: HTMLElement, step: Step): HTMLElement | undefined {
  // A setting counts as its whole row.
  const boxOf = (control: HTMLElement): DOMRect => (control.closest(".row") ?? control).getBoundingClientRect();
  const start = boxOf(from);
  const distance = (control: HTMLElement): number => {
    const box = boxOf(control);
    const [right, left] = [box.left - start.right, start.left - box.right];
    const [down, up] = [box.top - start.bottom, start.top - box.bottom];
    const isVertical = step === "up" || step === "down";
    const ahead = { up, down, left, right, choose: -1, back: -1 }[step];
    const aside = isVertical ? Math.max(left, right, 0) : Math.max(up, down, 0);
    return ahead < 0 ? Number.POSITIVE_INFINITY : ahead + SIDEWAYS_COST * aside;
  };
  const candidates = controls.filter((control) => Number.isFinite(distance(control)));
  return candidates.sort((a, b) => distance(a) - distance(b))[0];
}
