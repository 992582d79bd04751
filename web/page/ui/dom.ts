// Making elements. A string always becomes a text node, so a name from the host can never be markup.

import { type IconName, icon } from "./icons";

export type Child = Node | string | false | undefined;

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Record<string, string> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  fill(made, ...children);
  return made;
}

/** Replaces the children of `parent`, leaving out those that are `false` or `undefined`. */
export function fill(parent: Element, ...children: Child[]): void {
  parent.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
}

export function button(
  attributes: Record<string, string>,
  onClick: () => void,
  ...children: Child[]
): HTMLButtonElement {
  const made = element("button", { type: "button", ...attributes }, ...children);
  made.onclick = onClick;
  return made;
}

/** A wide button with an icon, as in the native player's lists. */
export function row(name: IconName, title: string, onClick: () => void, badge?: string): HTMLButtonElement {
  const label = element("span", { class: "label" }, element("bdi", {}, title));
  return button({ class: "row" }, onClick, icon(name), label, badge && element("span", { class: "badge" }, badge));
}

export function iconButton(name: IconName, label: string, onClick: () => void): HTMLButtonElement {
  return button({ class: "icon-button", "aria-label": label, title: label }, onClick, icon(name));
}
