import { Modal, type ModalProps } from "@mantine/core";
import { useEffect, useState } from "react";
import { useHoldRows } from "./heldRows";

/** A dialog that is open while it is mounted, and restores the keyboard's focus when it closes. */
export function Dialog(props: Omit<ModalProps, "opened">) {
  const [opener] = useState(() => document.activeElement as HTMLElement | null);
  useEffect(() => () => opener?.focus(), [opener]);
  useHoldRows();
  return <Modal opened {...props} />;
}
