import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { get, useGet, useList } from "@/api/hooks";
import type { Run } from "@/api/types";
import { number } from "@/lib/format";
import { runLink } from "@/lib/links";
import { Decide } from "@/parts/Decide";
import { Request } from "@/parts/Request";
import { RUN_NAME } from "@/parts/RunTable";
import { GoButton } from "@/ui/buttons";
import { ListTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { Quiet } from "@/ui/text";
import { Relative, Time } from "@/ui/Time";

const PAGE = 5;

/** A run's inputs never change, so they are read once. */
function useInputs(id: number) {
  return useQuery({
    queryKey: ["inputs", id],
    async queryFn({ signal }) {
      const { inputs, payload } = await get("/runs/{id}", { path: { id } }, signal);
      return { inputs, payload };
    },
    staleTime: ({ state }) => (state.data ? "static" : 0),
  });
}

/** A run's first request. An answered one stays, so that its row keeps its height until it goes. */
function useRequest(run: Run) {
  const inputs = useInputs(run.id);
  const requests = useGet("/runs/{id}/approvals", { path: { id: run.id }, query: { limit: 1 } });
  const [last, setLast] = useState<typeof requests.data>();
  if (requests.data?.items.length && requests.data !== last) setLast(requests.data);
  const request = last?.items[0];
  return {
    shown: request && inputs.data && { run: { ...run, ...inputs.data }, request },
    hasMore: Boolean(last?.next),
    error: inputs.error ?? requests.error,
  };
}

function Asked({ run }: { run: Run }) {
  const { shown, hasMore, error } = useRequest(run);
  if (!shown) return <Quiet>{error?.message ?? "Loading…"}</Quiet>;
  return (
    <>
      <Request {...shown} />
      {hasMore && <Quiet block>This is the first of several requests.</Quiet>}
    </>
  );
}

function Actions({ run }: { run: Run }) {
  const { shown, hasMore } = useRequest(run);
  if (hasMore) return <GoButton role="viewer" label="See all" look="small" to={runLink(run.id)} />;
  return shown && <Decide {...shown} />;
}

export function Decisions() {
  const runs = useList("/runs", { query: { status: "awaiting_approval", limit: 100 } });
  const [shown, setShown] = useState(PAGE);
  // In order of arrival, so that a new request moves no row.
  const waiting = runs.data?.toSorted((a, b) => a.id - b.id) ?? [];
  if (waiting.length === 0 && !runs.error) return null;
  const query = {
    data: runs.data && waiting.slice(0, shown),
    error: runs.error,
    refetch: runs.refetch,
    hasNextPage: waiting.length > shown || runs.hasNextPage,
    fetchNextPage() {
      if (waiting.length <= shown) void runs.fetchNextPage();
      setShown(shown + 4 * PAGE);
    },
  };
  return (
    <Panel
      title="Needs your decision"
      about={`${runs.hasNextPage ? "More than " : ""}${number(waiting.length)} waiting`}
      flush
    >
      <ListTable
        projectOf={({ project }) => project}
        query={query}
        empty={null}
        rowKey={({ id }) => id}
        columns={[
          RUN_NAME,
          { title: "Request", kind: "main", cell: (run) => <Asked run={run} /> },
          { title: "Due", cell: (run) => <Time at={run.scheduled_for} /> },
          {
            title: "Expires",
            kind: "minor",
            cell: ({ waits_until }) => waits_until && <Relative at={waits_until} />,
          },
          { title: "Actions", kind: "actions", cell: (run) => <Actions run={run} /> },
        ]}
      />
    </Panel>
  );
}
