/** Compares a workflow's texts and files. */

import { Code, Group, Paper, Stack } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { answer, api } from "@/api/client";
import type { WorkflowDetail } from "@/api/types";
import { count, sentence } from "@/lib/format";
import { deferred } from "@/ui/deferred";
import { Loaded } from "@/ui/states";
import { Tag } from "@/ui/Status";
import { Quiet } from "@/ui/text";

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

/** The files that differ between two versions. Without `to`, the later one is the draft. */
export function useChangedFiles(
  { name, revision }: WorkflowDetail,
  from?: number | null,
  to?: number,
) {
  const params = { path: { name }, query: { from: from || undefined, to } };
  return useQuery({
    queryKey: ["changed files", params, !to && revision],
    queryFn: () => answer(api.GET("/workflows/{name}/changed-files", { params })),
    staleTime: ({ state }) => (state.data === undefined ? 0 : "static"),
    gcTime: 0,
  });
}

const LISTED_FILES = 100;

export function ChangedFiles({
  query,
  p = 0,
}: {
  query: ReturnType<typeof useChangedFiles>;
  p?: 0 | "md";
}) {
  return (
    <Loaded query={query}>
      {({ items }) =>
        items.length > 0 && (
          <Stack component="ul" aria-label="Files that change" gap={6} p={p} m={0}>
            {items.slice(0, LISTED_FILES).map(({ path, action }) => (
              <Group component="li" key={path} gap={8} wrap="nowrap">
                <Tag tone={action === "new" ? "good" : action === "removed" ? "bad" : "warn"}>
                  {sentence(action)} file
                </Tag>
                <Code style={{ overflowWrap: "anywhere" }}>{path}</Code>
              </Group>
            ))}
            {items.length > LISTED_FILES && (
              <Group component="li">
                <Quiet>And {count(items.length - LISTED_FILES, "other file")}.</Quiet>
              </Group>
            )}
          </Stack>
        )
      }
    </Loaded>
  );
}
