/** Keeps a table's rows in their places while somebody is about to act on one. */

import { createContext, use, useCallback, useEffect, useState, type PointerEvent } from "react";

type Key = string | number;

/** Holds the rows of the enclosing table, and returns the function that releases them. */
export const HoldRows = createContext<(() => () => void) | null>(null);

/** For a dialog, which would otherwise close when its row leaves the list. */
export function useHoldRows() {
  const hold = use(HoldRows);
  useEffect(() => hold?.(), [hold]);
}

/**
 * While the pointer is on a cell with a control, or a row's dialog is open, new rows go to the end,
 * and a row that has left the list keeps its place, marked `gone`.
 */
export function useHeldRows<T>(rows: T[], rowKey: (row: T) => Key) {
  const [pointed, setPointed] = useState(false);
  const [dialogs, setDialogs] = useState(0);
  const [places, setPlaces] = useState<Map<Key, T>>();
  const hold = useCallback(() => {
    setDialogs((open) => open + 1);
    return () => setDialogs((open) => open - 1);
  }, []);

  const current = new Map(rows.map((row) => [rowKey(row), row]));
  const held = pointed || dialogs > 0;
  const shown = held && places ? new Map([...places, ...current]) : current;
  if (held && shown.size !== places?.size) setPlaces(shown);
  if (!held && places) setPlaces(undefined);

  const onPointerOver = ({ target, currentTarget }: PointerEvent) => {
    // React also passes on the events of a row's dialog, which is elsewhere in the document.
    if (!currentTarget.contains(target as Element)) return setPointed(false);
    const cell = (target as Element).closest("td, th");
    if (cell) setPointed(cell.matches("td:has(button, input)"));
  };
  return {
    shown: [...shown].map(([key, row]) => ({ key, row, gone: !current.has(key) })),
    hold,
    pointer: { onPointerOver, onPointerLeave: () => setPointed(false) },
  };
}
