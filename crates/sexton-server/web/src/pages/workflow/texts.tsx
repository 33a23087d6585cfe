/** Compares a workflow's texts. */

import { Paper } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { answer, api } from "@/api/client";
import type { WorkflowDetail } from "@/api/types";
import { deferred } from "@/ui/deferred";

export const Diff = deferred(() => import("@/editor/Diff"));

export function FramedDiff(texts: { before: string; after: string }) {
  return (
    <Paper withBorder mah="40vh" style={{ overflow: "auto" }}>
      <Diff {...texts} />
    </Paper>
  );
}

/**
 * The text of a version, or of the draft. It leaves the run window out, as a deploy does not change
 * that. Without a version, the text is empty.
 */
export function useVersionText(
  { name, revision }: WorkflowDetail,
  version?: number | "draft" | null,
) {
  const isDraft = version === "draft";
  return useQuery({
    queryKey: ["version text", name, version, isDraft && revision],
    async queryFn() {
      if (!version) return "";
      const query = { version: isDraft ? undefined : version, run_window: false };
      const params = { path: { name }, query };
      return answer(api.GET("/workflows/{name}/export", { params, parseAs: "text" }));
    },
    // Fetching the draft again could show a newer revision than the one that is named.
    staleTime: ({ state }) => (state.data === undefined ? 0 : "static"),
    gcTime: 0,
  });
}
