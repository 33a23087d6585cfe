import { unifiedMergeView } from "@codemirror/merge";
import { EditorState } from "@codemirror/state";
import { EditorView } from "@codemirror/view";
import { useEffect, useRef } from "react";
import { look } from "./theme";

export default function Diff({ before, after }: { before: string; after: string }) {
  const box = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const changes = unifiedMergeView({
      original: before,
      mergeControls: false,
      collapseUnchanged: before === after ? undefined : { margin: 4 },
    });
    const view = new EditorView({
      parent: box.current!,
      doc: after,
      extensions: [look("Changes"), EditorState.readOnly.of(true), changes],
    });
    return () => view.destroy();
  }, [before, after]);
  return <div ref={box} />;
}
