import { Text } from "@mantine/core";
import { useState } from "react";
import { Copyable } from "@/ui/text";
import { Dialog } from "@/ui/Dialog";

interface Shown {
  title: string;
  about: string;
  text: string;
}

/** A dialog for a token or a link that cannot be read again, and the function that opens it. */
export function useShownOnce() {
  const [shown, show] = useState<Shown>();
  const dialog = shown && (
    <Dialog
      onClose={() => show(undefined)}
      title={shown.title}
      size="lg"
      closeOnClickOutside={false}
    >
      <Text mb="sm">{shown.about} It is shown only now.</Text>
      <Copyable text={shown.text} />
    </Dialog>
  );
  return [dialog, show] as const;
}
