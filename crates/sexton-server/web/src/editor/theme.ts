import { yaml } from "@codemirror/lang-yaml";
import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { EditorView, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { styleNonce } from "@/lib/nonce";

const tint = (tone: string, share: number) =>
  `color-mix(in srgb, var(--${tone}) ${share}%, transparent)`;

// All colours are the page's CSS variables, so the editor follows the light or dark theme.
const theme = EditorView.theme({
  "&": { fontSize: "13px", maxHeight: "72vh" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--mantine-font-family-monospace)", lineHeight: "1.6" },
  ".cm-content": { caretColor: "currentcolor" },
  ".cm-gutters": {
    background: "var(--surface)",
    color: "var(--quiet)",
    border: "none",
    paddingLeft: "8px",
  },
  "&.cm-focused .cm-activeLine": { background: tint("idle", 10) },
  ".cm-activeLine": { background: "none" },
  ".cm-tooltip, .cm-panels": {
    background: "var(--surface)",
    color: "inherit",
    border: "1px solid var(--line)",
  },
  ".cm-tooltip-autocomplete > ul > li[aria-selected]": {
    background: tint("accent", 20),
    color: "inherit",
  },
  ".cm-button, .cm-textfield": { background: "var(--sunken)" },
  "&.cm-merge-b .cm-changedLine": { background: tint("good", 10) },
  ".cm-deletedChunk": { background: tint("bad", 10) },
  ".cm-collapsedLines": { background: "var(--sunken)", color: "var(--quiet)" },
});

const colours = HighlightStyle.define([
  { tag: tags.propertyName, color: "var(--live-text)" },
  { tag: tags.string, color: "var(--good-text)" },
  { tag: tags.comment, color: "var(--quiet)", fontStyle: "italic" },
  { tag: [tags.labelName, tags.keyword, tags.typeName], color: "var(--held-text)" },
]);

/** What the editor and the diff have in common. */
export const look = (label: string) => [
  EditorView.cspNonce.of(styleNonce),
  EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" }),
  EditorView.lineWrapping,
  lineNumbers(),
  yaml(),
  theme,
  syntaxHighlighting(colours),
];
