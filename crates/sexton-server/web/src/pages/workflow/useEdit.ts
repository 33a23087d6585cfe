import { useSessionStorage } from "@mantine/hooks";
import type { WorkflowDetail } from "@/api/types";

export interface Edit {
  text: string;
  /** The draft's revision and the run window when the edit began. */
  revision: number;
  window: WorkflowDetail["run_window"];
}

/** The unsaved edit of a workflow's text. It survives a reload, and a visit to another page. */
export function useEdit({ name, source }: WorkflowDetail) {
  const [stored, setEdit] = useSessionStorage<Edit | null>({
    key: `edit/${name}`,
    defaultValue: null,
    getInitialValueInEffect: false,
  });
  return [stored?.text === source ? null : stored, setEdit] as const;
}
