import { Box, Code, Highlight } from "@mantine/core";
import { useInfiniteQuery } from "@tanstack/react-query";
import { get } from "@/api/hooks";
import type { Params } from "@/api/types";
import { count, stepName } from "@/lib/format";
import { runLink, withQuery } from "@/lib/links";
import { Control } from "@/ui/buttons";
import { DataTable } from "@/ui/DataTable";
import { Notice } from "@/ui/layout";
import { Loaded } from "@/ui/states";
import { Quiet, Titled } from "@/ui/text";
import { Time } from "@/ui/Time";

/** The lines that have some text, in the logs of the runs that the filters select. */
export function LogMatches({ query }: { query: Params<"/logs">["query"] }) {
  const search = useInfiniteQuery({
    queryKey: ["/logs", query],
    queryFn: ({ pageParam: cursor, signal }) =>
      get("/logs", { query: { ...query, limit: 100, cursor } }, signal),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page.next,
    // A search reads much, so it is made again only when somebody asks.
    staleTime: "static",
    gcTime: 0,
  });
  return (
    <Loaded query={search}>
      {({ pages }) => {
        const lines = pages.flatMap(({ items }) => items).map((line, key) => ({ ...line, key }));
        const searched = pages.reduce((sum, page) => sum + page.searched, 0);
        const partly = pages.flatMap((page) => page.partly_searched);
        return (
          <>
            {lines.length > 0 && (
              <DataTable
                rows={lines}
                rowKey={({ key }) => key}
                columns={[
                  {
                    title: "Run",
                    kind: "main",
                    cell: ({ run, workflow, step, item }) => (
                      <Box miw="9rem">
                        <Titled
                          title={`${workflow} #${run}`}
                          to={withQuery(runLink(run), { step, grep: query.grep })}
                        >
                          {stepName({ step, item })}
                        </Titled>
                      </Box>
                    ),
                  },
                  {
                    title: "Line",
                    kind: "main",
                    cell: ({ line }) => (
                      <Code bg="none" p={0} style={{ overflowWrap: "anywhere" }}>
                        <Highlight span inherit highlight={query.grep}>
                          {line}
                        </Highlight>
                      </Code>
                    ),
                  },
                  { title: "When", cell: ({ at }) => <Time at={at} /> },
                ]}
              />
            )}
            <Box p="md" role="status">
              <Notice
                tone={search.error ? "bad" : "idle"}
                actions={
                  <>
                    {search.hasNextPage && (
                      <Control
                        role="viewer"
                        look="small"
                        label="Search older runs"
                        loading={search.isFetchingNextPage}
                        onClick={() => void search.fetchNextPage()}
                      />
                    )}
                    <Control
                      role="viewer"
                      look="small"
                      label="Search again"
                      loading={search.isRefetching}
                      onClick={() => void search.refetch()}
                    />
                  </>
                }
              >
                Found {count(lines.length, "line")} in {search.hasNextPage ? "the newest " : ""}
                {count(searched, "run")}
                {search.hasNextPage
                  ? ". Older runs have not been searched."
                  : ", which is all that the filters select."}{" "}
                {partly.length > 0 &&
                  `Searched only in part, for having over 100 matches or 64 MiB: ${partly.map((id) => `#${id}`).join(", ")}. `}
                {search.error?.message}
                <Quiet block>
                  It finds plain text within a line, in any letter case. One search reads up to
                  1,000 runs or 64 MiB, and stops after about 100 lines.
                </Quiet>
              </Notice>
            </Box>
          </>
        );
      }}
    </Loaded>
  );
}
