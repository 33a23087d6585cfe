import { autocompletion } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { lintGutter, setDiagnostics, type Diagnostic } from "@codemirror/lint";
import { searchKeymap } from "@codemirror/search";
import { EditorState, type Text } from "@codemirror/state";
import { EditorView, highlightActiveLine, keymap } from "@codemirror/view";
import { useEffect, useEffectEvent, useRef } from "react";
import type { Problem } from "@/api/types";
import { complete } from "./complete";
import { look } from "./theme";

interface Props {
  text: string;
  /** Without this callback the editor is read-only. */
  onChange?: (text: string) => void;
  /** The problems that the server found in exactly this text. */
  found?: { errors: Problem[]; warnings: Problem[] };
}

function diagnostic(
  doc: Text,
  { line, column, message }: Problem,
  severity: Diagnostic["severity"],
) {
  const { from, to } = doc.line(Math.min(Math.max(line, 1), doc.lines));
  return { from: Math.min(from + Math.max(column, 1) - 1, to), to, message, severity };
}

export default function YamlEditor({ text, onChange, found }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const readOnly = !onChange;
  const initial = useEffectEvent(() => text);
  const changed = useEffectEvent((typed: string) => typed !== text && onChange?.(typed));

  useEffect(() => {
    const editor = new EditorView({
      parent: box.current!,
      doc: initial(),
      extensions: [
        look("Workflow YAML"),
        EditorState.readOnly.of(readOnly),
        history(),
        lintGutter(),
        highlightActiveLine(),
        autocompletion({ override: [complete], icons: false }),
        keymap.of([...defaultKeymap, ...historyKeymap, ...searchKeymap]),
        EditorView.updateListener.of(({ docChanged, state, transactions }) => {
          if (docChanged && !transactions.some((change) => change.isUserEvent("given")))
            changed(state.doc.toString());
        }),
      ],
    });
    view.current = editor;
    return () => editor.destroy();
  }, [readOnly]);

  useEffect(() => {
    const { state } = view.current!;
    if (state.toText(text).eq(state.doc)) return;
    view.current!.dispatch({
      changes: { from: 0, to: state.doc.length, insert: text },
      userEvent: "given",
    });
  }, [text]);

  useEffect(() => {
    if (!found) return;
    const { state } = view.current!;
    const marks = [
      ...found.errors.map((error) => diagnostic(state.doc, error, "error")),
      ...found.warnings.map((warning) => diagnostic(state.doc, warning, "warning")),
    ];
    view.current!.dispatch(setDiagnostics(state, marks));
  }, [found]);

  return <div ref={box} />;
}
