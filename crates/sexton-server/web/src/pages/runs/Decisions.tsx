import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { get, useList } from "@/api/hooks";
import type { Run } from "@/api/types";
import { number } from "@/lib/format";
import { Decide } from "@/parts/Decide";
import { RunInputs } from "@/parts/RunInputs";
import { RUN_NAME } from "@/parts/RunTable";
import { ListTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { Message, Quiet } from "@/ui/text";
import { Relative, Time } from "@/ui/Time";

const PAGE = 5;

/** A run's inputs never change, so they are read once. */
function useInputs(id: number) {
  return useQuery({
    queryKey: ["inputs", id],
    async queryFn({ signal }) {
      const { inputs, payload } = await get("/runs/{id}", { path: { id } }, signal);
      return { id, inputs, payload };
    },
    staleTime: ({ state }) => (state.data ? "static" : 0),
  });
}

function Inputs({ run }: { run: Run }) {
  const { data, error } = useInputs(run.id);
  return data ? <RunInputs run={data} /> : <Quiet>{error?.message ?? "Loading…"}</Quiet>;
}

function Actions({ run }: { run: Run }) {
  return <Decide run={run} unseen={!useInputs(run.id).data} />;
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
        query={query}
        empty={null}
        rowKey={({ id }) => id}
        columns={[
          RUN_NAME,
          { title: "Inputs", kind: "main", cell: (run) => <Inputs run={run} /> },
          { title: "Due", cell: (run) => <Time at={run.scheduled_for} /> },
          {
            title: "Why",
            kind: "minor",
            cell: ({ message }) => <Message>{message ?? ""}</Message>,
          },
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
