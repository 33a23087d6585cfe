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
 * A version's text with the live run window in it, like the draft's. The window is not versioned,
 * so a diff of such texts leaves it out. Without a version, the text is empty.
 */
export function useVersionText({ name, run_window }: WorkflowDetail, version?: number | null) {
  return useQuery({
    queryKey: ["version text", name, version, run_window],
    queryFn: async () =>
      version
        ? await answer(
            api.GET("/workflows/{name}/export", {
              params: { path: { name }, query: { version } },
              parseAs: "text",
            }),
          )
        : "",
    gcTime: 0,
  });
}
