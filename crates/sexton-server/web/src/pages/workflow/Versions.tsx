import { Button } from "@mantine/core";
import { IconArrowBackUp, IconRocketOff } from "@tabler/icons-react";
import { api, named } from "@/api/client";
import { useGet, useList } from "@/api/hooks";
import type { Item } from "@/api/types";
import { count } from "@/lib/format";
import { useFilters } from "@/lib/useFilters";
import { ActionButton } from "@/ui/buttons";
import { ListTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { Empty, Loaded } from "@/ui/states";
import { Tag } from "@/ui/Status";
import { Quiet } from "@/ui/text";
import { Time } from "@/ui/Time";
import { Deploy } from "./Deploy";
import { ChangedFiles, Diff, useChangedFiles, useVersionText } from "./texts";
import type { Props } from "./Workflow";

export function Versions({ workflow }: Props) {
  const { name, version: main, draft_differs } = workflow;
  const [filters, set] = useFilters();
  const versions = useList("/workflows/{name}/versions", { path: { name }, query: { limit: 10 } });
  const shown = Number(filters.version) || (draft_differs ? undefined : main);
  const waiting = workflow.triggers.reduce((sum, { waiting_runs }) => sum + waiting_runs, 0);
  const undeploy = main && (
    <ActionButton
      label="Undeploy"
      icon={IconRocketOff}
      look="small"
      run={() => api.POST("/workflows/{name}/undeploy", named(name))}
      done={`Undeployed ${name}`}
      confirm={{
        question: `Undeploy ${name}?`,
        body: `The automations of its YAML are removed, attached ones are paused, and the waiting runs of both are canceled: ${count(waiting, "run")} now. Runs in progress finish.`,
        danger: true,
      }}
    />
  );
  return (
    <>
      <Panel title="Versions" flush actions={undeploy}>
        <ListTable
          query={versions}
          rowKey={({ version }) => version}
          empty={
            <Empty title="It has never been deployed">
              Deploying freezes the draft as a version.
            </Empty>
          }
          columns={[
            {
              title: "Version",
              cell: ({ version }) => (
                <>
                  <b>{version}</b> {version === main && <Tag tone="good">Main</Tag>}
                </>
              ),
            },
            { title: "Deployed", kind: "main", cell: (version) => <Deployed {...version} /> },
            { title: "Saved by", kind: "minor", cell: ({ saved_by }) => saved_by },
            {
              title: "Actions",
              kind: "actions",
              cell: ({ version }) => (
                <>
                  <Deploy
                    workflow={workflow}
                    version={version}
                    label={main && version < main ? "Roll back" : "Make main"}
                    icon={IconArrowBackUp}
                    look="small"
                  />
                  <Button
                    size="xs"
                    variant={version === shown ? "light" : "subtle"}
                    aria-pressed={version === shown}
                    onClick={() => set({ version: String(version) })}
                  >
                    Changes
                  </Button>
                </>
              ),
            },
          ]}
        />
      </Panel>
      {shown ? (
        <VersionChanges workflow={workflow} version={shown} />
      ) : (
        main && <DraftChanges workflow={workflow} />
      )}
    </>
  );
}

function Deployed({
  version,
  deployed_at,
  deployed_by,
  restored,
}: Item<"/workflows/{name}/versions">) {
  const from = restored?.from ?? 0;
  return (
    <>
      <Time at={deployed_at} />
      {deployed_by && ` by ${deployed_by}`}
      {restored && (
        <Quiet block>
          {from > version ? `Rolled back to it from version ${from}` : "Made main again"} by{" "}
          {restored.by}, <Time at={restored.at} />
        </Quiet>
      )}
    </>
  );
}

function VersionChanges({ workflow, version }: Props & { version: number }) {
  const { name } = workflow;
  const files = useChangedFiles(workflow, version - 1, version);
  const route = "/workflows/{name}/versions/{version}";
  const older = useGet(route, { path: { name, version: Math.max(1, version - 1) } });
  const newer = useGet(route, { path: { name, version } });
  return (
    <Panel
      title={version > 1 ? `From version ${version - 1} to version ${version}` : "Version 1"}
      flush
    >
      <Loaded query={older}>
        {(older) => (
          <Loaded query={newer}>
            {(newer) => <Diff before={older.source} after={newer.source} />}
          </Loaded>
        )}
      </Loaded>
      <ChangedFiles query={files} p="md" />
    </Panel>
  );
}

function DraftChanges({ workflow }: Props) {
  const main = useVersionText(workflow, workflow.version);
  const draft = useVersionText(workflow, "draft");
  const files = useChangedFiles(workflow, workflow.version);
  return (
    <Panel title={`From version ${workflow.version} to the draft`} flush>
      <Loaded query={main}>
        {(main) => <Loaded query={draft}>{(draft) => <Diff before={main} after={draft} />}</Loaded>}
      </Loaded>
      <ChangedFiles query={files} p="md" />
    </Panel>
  );
}
