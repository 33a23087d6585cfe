import type { ReactNode } from "react";
import { useGet, useList } from "@/api/hooks";
import type { Workflow } from "@/api/types";
import { count } from "@/lib/format";
import { workflowLink } from "@/lib/links";
import {
  InstallationPause,
  LiftWindow,
  ProjectPause,
  WindowTag,
  WorkflowPause,
} from "@/parts/holds";
import { describePause } from "@/parts/pauses";
import { RUN_NAME } from "@/parts/RunTable";
import { DataTable, ListTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { ShowMore } from "@/ui/states";
import { Message, Titled } from "@/ui/text";
import { Time } from "@/ui/Time";
import { UnpauseAll } from "./UnpauseAll";

interface Hold {
  key: string;
  project: string;
  name: ReactNode;
  why: ReactNode;
  release: ReactNode;
}

function holdsOf({ name, project, pause, window, held_runs }: Workflow): Hold[] {
  const title = (
    <Titled title={name} to={workflowLink(name)}>
      {count(held_runs, "held run")}
    </Titled>
  );
  const holds: Hold[] = [];
  if (pause)
    holds.push({
      key: `pause/${name}`,
      project,
      name: title,
      why: describePause(pause),
      release: <WorkflowPause name={name} paused look="small" />,
    });
  if (window && !window.open_now && !window.lift) {
    holds.push({
      key: `window/${name}`,
      project,
      name: title,
      why: (
        <>
          Its run window is closed. <WindowTag state={window} />
        </>
      ),
      release: <LiftWindow workflow={name} />,
    });
  }
  return holds;
}

export function Paused() {
  const workflows = useList("/workflows", { query: { held: true, limit: 10 } });
  const runs = useList("/runs", { query: { status: "paused", limit: 3 } });
  const projects = useGet("/projects").data?.items ?? [];
  const ofAll = useGet("/pause").data?.pause;
  const whole = [ofAll ?? []].flat().map((pause) => ({
    key: "installation",
    project: null,
    name: <Titled title="The whole installation" />,
    why: describePause(pause),
    release: <InstallationPause paused look="small" />,
  }));
  const byProject = projects.flatMap(({ name, pause }) =>
    pause?.scope === "project"
      ? {
          key: `project/${name}`,
          project: name,
          name: <Titled title={name}>The whole project</Titled>,
          why: describePause(pause),
          release: <ProjectPause name={name} paused look="small" />,
        }
      : [],
  );
  const holds = [...whole, ...byProject, ...(workflows.data ?? []).flatMap(holdsOf)];
  if (holds.length === 0) return null;
  const unpauseAll = holds.some(({ key }) => !key.startsWith("window/")) && <UnpauseAll />;
  return (
    <Panel title="Paused" flush actions={unpauseAll}>
      <DataTable
        rows={holds}
        projectOf={({ project }) => project}
        rowKey={({ key }) => key}
        columns={[
          { title: "Workflow or project", kind: "main", cell: ({ name }) => name },
          { title: "Why", cell: ({ why }) => why },
          { title: "Actions", kind: "actions", cell: ({ release }) => release },
        ]}
      />
      <ShowMore query={workflows} />
      <ListTable
        query={runs}
        empty={null}
        rowKey={({ id }) => id}
        columns={[
          { ...RUN_NAME, title: "Held run" },
          { title: "Due", kind: "minor", cell: (run) => <Time at={run.scheduled_for} /> },
          { title: "Why", cell: ({ message }) => <Message>{message ?? ""}</Message> },
          {
            title: "Held until",
            kind: "minor",
            cell: ({ waits_until }) => <Time at={waits_until} />,
          },
        ]}
      />
    </Panel>
  );
}
