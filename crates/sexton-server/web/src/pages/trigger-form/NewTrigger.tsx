import { IconPlus } from "@tabler/icons-react";
import { named } from "@/api/client";
import { useGet, useList } from "@/api/hooks";
import { Scope } from "@/api/session";
import type { Settings, WorkflowDetail } from "@/api/types";
import { newTriggerLink } from "@/lib/links";
import { viewerZone } from "@/lib/time";
import { useFilters } from "@/lib/useFilters";
import { KINDS, type Kind } from "@/parts/triggerKinds";
import { GoButton } from "@/ui/buttons";
import { ListTable } from "@/ui/DataTable";
import { SearchFilter } from "@/ui/filters";
import { Page, Panel } from "@/ui/layout";
import { Empty, Loaded } from "@/ui/states";
import { Titled } from "@/ui/text";
import { TriggerForm } from "./TriggerForm";

export default function NewTrigger() {
  const [{ workflow, kind: asked = "", copy }] = useFilters();
  const kind = Object.hasOwn(KINDS, asked) ? (asked as Kind) : "schedule";
  return workflow ? (
    <For name={workflow} kind={kind} copy={copy} />
  ) : (
    <ChooseWorkflow kind={kind} />
  );
}

function ChooseWorkflow({ kind }: { kind: Kind }) {
  const [{ search }] = useFilters();
  const workflows = useList("/workflows", { query: { search } }, { smooth: true });
  return (
    <Page
      title={`New ${KINDS[kind].noun}`}
      actions={<GoButton label="New workflow" icon={IconPlus} to="/new-workflow" />}
    >
      <Panel title="Which workflow should it start?" flush actions={<SearchFilter />}>
        <ListTable
          query={workflows}
          rowKey={({ name }) => name}
          empty={
            <Empty title="No workflow was found">
              A workflow holds the steps to run. Make one first.
            </Empty>
          }
          columns={[
            {
              title: "Workflow",
              kind: "main",
              cell: ({ name, description }) => (
                <Titled title={name} to={newTriggerLink({ workflow: name, kind })}>
                  {description}
                </Titled>
              ),
            },
            { title: "Project", cell: ({ project }) => project },
          ]}
        />
      </Panel>
    </Page>
  );
}

function For({ name, kind, copy }: { name: string; kind: Kind; copy?: string }) {
  const workflow = useGet("/workflows/{name}", named(name).params);
  const original = useGet(
    "/workflows/{name}/triggers/{id}",
    { path: { name, id: copy ?? "" } },
    { enabled: Boolean(copy) },
  );
  const form = (workflow: WorkflowDetail, initial: Settings) => (
    <Scope value={workflow.project}>
      <TriggerForm key={copy} workflow={workflow} kind={kind} initial={initial} copy={copy} />
    </Scope>
  );
  return (
    <Loaded query={workflow}>
      {(workflow) =>
        copy ? (
          <Loaded query={original}>
            {({ definition }) => form(workflow, { ...definition, id: undefined })}
          </Loaded>
        ) : (
          form(workflow, KINDS[kind].initial(viewerZone))
        )
      }
    </Loaded>
  );
}
