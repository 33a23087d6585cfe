import { IconUpload } from "@tabler/icons-react";
import { useRef } from "react";
import { Control } from "@/ui/buttons";

/**
 * Reads a chosen file with `FileReader`, which unlike `file.text()` honours a UTF-16 byte order
 * mark.
 */
export function ImportButton({ onText }: { onText: (text: string, stem: string) => void }) {
  const input = useRef<HTMLInputElement>(null);
  const read = (file: File) => {
    const reader = new FileReader();
    reader.onload = () => onText(reader.result as string, file.name.replace(/\.\w+$/, ""));
    reader.readAsText(file);
  };
  return (
    <>
      <input
        ref={input}
        type="file"
        hidden
        onChange={({ target }) => {
          if (target.files?.[0]) read(target.files[0]);
          target.value = "";
        }}
      />
      <Control
        label="Import a file"
        icon={IconUpload}
        look="small"
        onClick={() => input.current?.click()}
      />
    </>
  );
}
