import { Button } from "@mantine/core";
import { IconArrowBackUp, IconRocketOff } from "@tabler/icons-react";
import { api, named } from "@/api/client";
import { useGet, useList } from "@/api/hooks";
import { useFilters } from "@/lib/useFilters";
import { deferred } from "@/ui/deferred";
import { ActionButton } from "@/ui/buttons";
import { ListTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { Empty, Loaded } from "@/ui/states";
import { Tag } from "@/ui/Status";
import { Time } from "@/ui/Time";
import { Deploy } from "./Deploy";
import type { Props } from "./Workflow";

const Diff = deferred(() => import("@/editor/Diff"));

export function Versions({ workflow }: Props) {
  const { name, version: main, draft_differs } = workflow;
  const [filters, set] = useFilters();
  const versions = useList("/workflows/{name}/versions", { path: { name }, query: { limit: 10 } });
  const shown = Number(filters.version) || (draft_differs ? undefined : main);
  const undeploy = main && (
    <ActionButton
      label="Undeploy"
      icon={IconRocketOff}
      look="small"
      run={() => api.POST("/workflows/{name}/undeploy", named(name))}
      done={`Undeployed ${name}`}
      confirm={{
        question: `Undeploy ${name}?`,
        body: "The automations of its YAML are removed, attached ones are paused, and the waiting runs of both are canceled. Runs in progress finish.",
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
            { title: "Deployed", cell: ({ deployed_at }) => <Time at={deployed_at} /> },
            { title: "Saved by", kind: "minor", cell: ({ saved_by }) => saved_by },
            {
              title: "Actions",
              kind: "actions",
              cell: ({ version }) => (
                <>
                  {version !== main && (
                    <Deploy
                      name={name}
                      version={version}
                      label={main && version < main ? "Roll back" : "Make main"}
                      icon={IconArrowBackUp}
                      look="small"
                    />
                  )}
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
      {(shown ?? main) && (
        <Changes workflow={workflow} before={shown ? shown - 1 : main!} after={shown} />
      )}
    </>
  );
}

/** Without `after`, the draft. */
function Changes({
  workflow: { name, source },
  before,
  after,
}: Props & { before: number; after?: number | null }) {
  const older = useGet("/workflows/{name}/versions/{version}", {
    path: { name, version: before || 1 },
  });
  const newer = useGet("/workflows/{name}/versions/{version}", {
    path: { name, version: after ?? before },
  });
  return (
    <Panel
      title={
        before
          ? `From version ${before} to ${after ? `version ${after}` : "the draft"}`
          : "Version 1"
      }
      flush
    >
      <Loaded query={older}>
        {(older) => (
          <Loaded query={newer}>
            {(newer) => <Diff before={older.source} after={after ? newer.source : source} />}
          </Loaded>
        )}
      </Loaded>
    </Panel>
  );
}
