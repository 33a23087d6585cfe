/** The unsaved edit of a workflow's text, which the editor and Deploy share. */

import {
  createContext,
  use,
  useEffect,
  useState,
  type Dispatch,
  type ReactNode,
  type SetStateAction,
} from "react";
import { Scope } from "@/api/session";
import type { WorkflowDetail } from "@/api/types";
import { readUnsaved, useUnsavedKey, writeUnsaved } from "@/form/unsaved";

export interface Edit {
  text: string;
  /** The draft's revision and the run window when the edit began. */
  revision: number;
  window: WorkflowDetail["run_window"];
  /** The revision that this text was saved as. The edit stays until the page has loaded that. */
  savedAs?: number;
}

type State = [Edit | null, Dispatch<SetStateAction<Edit | null>>];

const Context = createContext<State | null>(null);

export const useEdit = () => use(Context)!;

/** Keeps the edit through a reload, a visit to another page, and in a new tab. */
export function EditProvider({
  workflow: { name, project, source, revision },
  children,
}: {
  workflow: WorkflowDetail;
  children: ReactNode;
}) {
  const key = useUnsavedKey(`text/${name}`);
  const [edit, setEdit] = useState(() => readUnsaved<Edit>(key)?.content ?? null);
  if (edit && (edit.text === source || revision >= (edit.savedAs ?? Infinity))) setEdit(null);
  useEffect(() => writeUnsaved(key, edit ?? undefined), [key, edit]);
  return (
    <Scope value={project}>
      <Context value={[edit, setEdit]}>{children}</Context>
    </Scope>
  );
}
