import { Group } from "@mantine/core";
import { IconPlus } from "@tabler/icons-react";
import { useGet, useList } from "@/api/hooks";
import type { Workflow } from "@/api/types";
import { count } from "@/lib/format";
import { workflowLink } from "@/lib/links";
import { useFilters } from "@/lib/useFilters";
import { ProjectPause, WindowTag } from "@/parts/holds";
import { WorkflowTags } from "@/parts/WorkflowTags";
import { GoButton } from "@/ui/buttons";
import { ListTable } from "@/ui/DataTable";
import { ProjectFilter, SearchFilter } from "@/ui/filters";
import { Page, Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { Titled } from "@/ui/text";

export default function Workflows() {
  const [{ search, project }] = useFilters();
  const workflows = useList("/workflows", { query: { search, project } }, { smooth: true });
  const chosen = useGet("/projects").data?.items.find(({ name }) => name === project);
  const activity = ({ started_runs, waiting_runs }: Workflow) =>
    [started_runs && `${started_runs} running`, waiting_runs && `${waiting_runs} waiting`]
      .filter(Boolean)
      .join(", ");
  return (
    <Page
      title="Workflows"
      actions={<GoButton label="New workflow" icon={IconPlus} look="primary" to="/new-workflow" />}
    >
      <Panel
        title={project ? `The project ${project}` : "All workflows"}
        flush
        actions={
          <>
            {chosen && (
              <ProjectPause name={chosen.name} paused={chosen.pause?.scope === "project"} />
            )}
            <SearchFilter />
            <ProjectFilter />
          </>
        }
      >
        <ListTable
          query={workflows}
          rowKey={({ name }) => name}
          empty={
            <Empty title="No workflow to show">
              A workflow is a YAML text: its steps, the rules for its runs, and what starts it.
            </Empty>
          }
          columns={[
            {
              title: "Workflow",
              kind: "main",
              cell: ({ name, description }) => (
                <Titled title={name} to={workflowLink(name)}>
                  {description}
                </Titled>
              ),
            },
            { title: "Project", kind: "minor", cell: ({ project }) => project },
            {
              title: "State",
              cell: (workflow) => (
                <Group gap={4}>
                  <WorkflowTags workflow={workflow} />
                </Group>
              ),
            },
            { title: "Started by", cell: ({ triggers }) => count(triggers.length, "automation") },
            { title: "Run window", cell: ({ window }) => window && <WindowTag state={window} /> },
            { title: "Runs", kind: "minor", cell: activity },
          ]}
        />
      </Panel>
    </Page>
  );
}
