/**
 * Keeps a click from doing what its user did not aim at. The page changes by itself, so a button
 * can arrive under the pointer just before a click, or between the two halves of a double click.
 */

import { notifications } from "@mantine/notifications";

/** About how long a person needs to notice a change, and to hold back a click. */
const SETTLE_MS = 500;
const PRESSABLE = "button, a, input[type=checkbox], label, .mantine-Modal-overlay";
/** Controls that change something. Mark your own with `data-acts`. */
const CHANGES = "[data-acts], [type=submit], label:has([role=switch]), [role=switch]";

interface Place {
  x: number;
  y: number;
  width: number;
  height: number;
  timer?: number;
  /** The mouse has not moved since the button came here, so nobody has aimed at it. */
  unaimed?: boolean;
}

const watched = new Map<HTMLElement, Place>();

/** An element's position in page coordinates, so that scrolling does not count as moving. */
function placeOf(element: HTMLElement): Place {
  const { x, y, width, height } = element.getBoundingClientRect();
  const place = { x, y, width, height };
  for (let parent = element.parentElement; parent; parent = parent.parentElement) {
    place.x += parent.scrollLeft;
    place.y += parent.scrollTop;
    if (parent.matches(".mantine-Modal-inner, .mantine-Drawer-inner")) break;
  }
  return place;
}

/** Makes a button ignore the pointer for a moment (see `styles.css`). The keyboard still works. */
function settle(element: HTMLElement, place: Place) {
  clearTimeout(watched.get(element)?.timer);
  element.toggleAttribute("data-settling", true);
  const timer = window.setTimeout(() => element.removeAttribute("data-settling"), SETTLE_MS);
  watched.set(element, { ...place, timer, unaimed: true });
}

function settleMoved() {
  const moved = [...watched].flatMap(([element, was]) => {
    const now = placeOf(element);
    const far = Math.abs(now.x - was.x) > was.width / 2 || Math.abs(now.y - was.y) > was.height / 2;
    return far ? [[element, now] as const] : [];
  });
  for (const [element, place] of moved) settle(element, place);
}

/** A `ref` for a button that acts at once. It takes no click just after it appears or moves. */
export function steady(element: HTMLElement | null) {
  if (!element) return;
  settle(element, placeOf(element));
  return () => void watched.delete(element);
}

function explainIgnored() {
  notifications.show({
    id: "ignored-click",
    message: "The page changed before your click, so nothing was done.",
    role: "status",
  });
}

/** Whether the click fell through a button that is settling. */
function hitsSettling({ clientX: x, clientY: y, target }: MouseEvent) {
  return [...watched.keys()].some((element) => {
    if (!element.hasAttribute("data-settling") || !(target as Node).contains(element)) return false;
    const { left, right, top, bottom } = element.getBoundingClientRect();
    return x >= left && x <= right && y >= top && y <= bottom;
  });
}

function markAimed() {
  for (const place of watched.values()) place.unaimed = false;
}

function drop(event: Event) {
  event.preventDefault();
  event.stopPropagation();
}

/** Call once, when the page starts. */
export function guardClicks() {
  let first: HTMLElement | null = null;
  const onClick = (event: MouseEvent) => {
    const pressed = (event.target as Element).closest<HTMLElement>(PRESSABLE);
    if (event.detail > 1) {
      // Buttons such as "Next day" may be clicked fast. Those that change something may not.
      if (pressed && (pressed !== first || pressed.matches(CHANGES))) drop(event);
      return;
    }
    first = pressed;
    const unaimed = pressed && watched.get(pressed)?.unaimed;
    if (event.detail === 1 && (unaimed || hitsSettling(event))) {
      drop(event);
      explainIgnored();
      markAimed();
    }
  };
  const onKey = (event: KeyboardEvent) => {
    const presses = event.key === "Enter" && (event.target as Element).matches("button, input");
    if (event.repeat && presses) drop(event);
  };
  addEventListener("click", onClick, { capture: true });
  addEventListener("pointermove", markAimed, { capture: true });
  addEventListener("pointerdown", ({ pointerType }) => pointerType !== "mouse" && markAimed());
  addEventListener("keydown", onKey, { capture: true });
  const changes = { subtree: true, childList: true, characterData: true };
  new MutationObserver(settleMoved).observe(document.body, changes);
  new ResizeObserver(settleMoved).observe(document.body);
}
