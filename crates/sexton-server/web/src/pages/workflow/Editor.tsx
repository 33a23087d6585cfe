import { useSessionStorage } from "@mantine/hooks";
import { api, queries, yaml } from "@/api/client";
import { useCan } from "@/api/session";
import { Source } from "@/editor/Source";
import { ActionButton } from "@/ui/buttons";
import { ImportButton } from "@/ui/ImportButton";
import { Notice } from "@/ui/layout";
import type { Props } from "./Workflow";

interface Edit {
  text: string;
  /** The revision that the edit started from. */
  revision: number;
}

export function Editor({ workflow: { name, source, revision, file } }: Props) {
  // Unsaved edits survive a reload, and a visit to another page.
  const [stored, setEdit] = useSessionStorage<Edit | null>({
    key: `edit/${name}`,
    defaultValue: null,
    getInitialValueInEffect: false,
  });
  const edit = stored?.text === source ? null : stored;
  const editable = useCan("editor");
  const change = (text: string) => setEdit({ text, revision: edit?.revision ?? revision });
  const save = (over: number) => ({
    async run() {
      await api.PUT("/workflows/{name}", {
        params: { path: { name }, header: { "If-Match": `"${over}"` } },
        ...yaml(edit!.text),
      });
      await queries.invalidateQueries({ queryKey: ["/workflows/{name}"] });
      setEdit((typed) =>
        typed?.text === edit!.text ? null : typed && { ...typed, revision: over + 1 },
      );
    },
    done: "Saved the draft",
  });
  const actions = (
    <>
      <ImportButton onText={change} />
      {edit && (
        <ActionButton
          label="Discard"
          look="small"
          run={() => Promise.resolve(setEdit(null))}
          confirm={{
            question: "Discard your edit?",
            body: "The saved draft comes back.",
            danger: true,
          }}
        />
      )}
      <ActionButton
        label="Save draft"
        look="small"
        disabled={!edit}
        {...save(edit?.revision ?? revision)}
      />
    </>
  );
  return (
    <>
      {file && (
        <Notice tone="warn">
          This workflow comes from the file {file}. An edit here is not written to that file, and
          the file’s next change replaces it.
        </Notice>
      )}
      {edit && edit.revision !== revision && (
        <Notice
          tone="warn"
          actions={<ActionButton label="Save mine over it" look="small" {...save(revision)} />}
        >
          The draft has been saved elsewhere since you began this edit.
        </Notice>
      )}
      <Source
        name={name}
        text={edit?.text ?? source}
        onChange={editable ? change : undefined}
        actions={actions}
        about={edit ? "Not saved yet." : editable && "The draft. Ctrl+Space completes."}
      />
    </>
  );
}
