import { useWindowEvent } from "@mantine/hooks";
import { useState } from "react";
import classes from "./ui.module.css";

/**
 * Shows the `data-tip` of the element under the pointer. The page has a single tooltip, as it may
 * have thousands of such elements.
 */
export function HoverTip() {
  const [tip, setTip] = useState<{ text: string; x: number; y: number }>();
  useWindowEvent("pointermove", ({ target, clientX: x, clientY: y, pointerType }) => {
    const text =
      target instanceof Element && target.closest("[data-tip]")?.getAttribute("data-tip");
    setTip(text && pointerType === "mouse" ? { text, x, y } : undefined);
  });
  useWindowEvent("pointerdown", () => setTip(undefined));
  useWindowEvent("scroll", () => setTip(undefined));
  if (!tip) return null;
  const side = (at: number, room: number) => (at > room / 2 ? "calc(-100% - 10px)" : "14px");
  const translate = `${side(tip.x, innerWidth)} ${side(tip.y, innerHeight)}`;
  return (
    <div className={classes.tip} style={{ left: tip.x, top: tip.y, translate }} aria-hidden>
      {tip.text}
    </div>
  );
}
