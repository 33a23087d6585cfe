import { IconUpload } from "@tabler/icons-react";
import { useRef } from "react";
import { useAction } from "@/api/useAction";
import { readText } from "@/lib/readText";
import { Control } from "@/ui/buttons";

/** Passes on the chosen file without decoding it, so that it can be sent as bytes. */
export function FileButton({
  onFile,
  label = "Import a file",
}: {
  onFile: (file: File) => void;
  label?: string;
}) {
  const input = useRef<HTMLInputElement>(null);
  return (
    <>
      <input
        ref={input}
        type="file"
        hidden
        onChange={({ target }) => {
          if (target.files?.[0]) onFile(target.files[0]);
          target.value = "";
        }}
      />
      <Control
        label={label}
        icon={IconUpload}
        look="small"
        onClick={() => input.current?.click()}
      />
    </>
  );
}

/** Gives the chosen file's text, for an editor. A file that is not Unicode is refused. */
export function ImportButton({ onText }: { onText: (text: string, stem: string) => void }) {
  const read = useAction(async (file: File) =>
    onText(await readText(file), file.name.replace(/\.\w+$/, "")),
  );
  return <FileButton onFile={read.mutate} />;
}
