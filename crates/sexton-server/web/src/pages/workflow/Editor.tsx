import { useCan } from "@/api/session";
import { Source } from "@/editor/Source";
import { ImportButton } from "@/ui/ImportButton";
import { Notice, Panel } from "@/ui/layout";
import { DiscardEdit, SaveDraft } from "./SaveDraft";
import { Diff } from "./texts";
import { useEdit } from "./edit";
import type { Props } from "./Workflow";

export function Editor({ workflow }: Props) {
  const { name, source, revision, run_window, file, saved_by } = workflow;
  const [edit, setEdit] = useEdit();
  const editable = useCan("editor");
  const change = (text: string) =>
    setEdit({ revision, window: run_window, ...edit, text, savedAs: undefined });
  const overtaken = edit !== null && edit.revision !== revision;
  const actions = (
    <>
      <ImportButton onText={change} />
      {edit && <DiscardEdit look="small" />}
      <SaveDraft workflow={workflow} label="Save draft" look="small" disabled={overtaken} />
    </>
  );
  const hint = editable ? " Ctrl+Space completes." : "";
  return (
    <>
      {file && (
        <Notice tone="warn">
          This workflow comes from the file {file}. An edit here is not written to that file, and
          the file’s next change replaces it.
        </Notice>
      )}
      {overtaken && (
        <Notice
          tone="warn"
          actions={<SaveDraft workflow={workflow} label="Save mine over it" look="small" />}
        >
          Since you began this edit, {saved_by} has saved revision {revision}. It is compared with
          yours below.
        </Notice>
      )}
      <Source
        name={name}
        text={edit?.text ?? source}
        onChange={editable ? change : undefined}
        actions={actions}
        about={edit ? "Not saved yet." : `The draft, revision ${revision}.${hint}`}
      />
      {overtaken && (
        <Panel title={`From revision ${revision} to your edit`} flush>
          <Diff before={source} after={edit.text} />
        </Panel>
      )}
    </>
  );
}
