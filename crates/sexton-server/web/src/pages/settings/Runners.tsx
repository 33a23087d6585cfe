import { IconPlugConnected } from "@tabler/icons-react";
import { api, named, precondition } from "@/api/client";
import { get, useList } from "@/api/hooks";
import type { Item } from "@/api/types";
import { ActionButton, DeleteButton } from "@/ui/buttons";
import { ListTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { Titled } from "@/ui/text";
import { EditRunner, RUNNER_KINDS } from "./EditRunner";
import { keptTo, SOURCES } from "./services";

type Runner = Item<"/runners">;

async function test(name: string) {
  const { ready, problem } = await get("/runners/{name}/status", named(name).params);
  if (!ready) throw new Error(problem ?? `${name} is not ready`);
}

/** Empty for anybody but an admin, who alone gets the settings. */
function address({ kind, settings }: Runner) {
  const { host, user, port, context, namespace } = settings as Record<string, string | undefined>;
  if (kind === "kubernetes") return [context, namespace].filter(Boolean).join(" / ");
  return kind === "ssh" && host
    ? `${user ? `${user}@` : ""}${host}${port ? `:${port}` : ""}`
    : host;
}

function controls(runner: Runner) {
  const { name, source, etag } = runner;
  return (
    <>
      <ActionButton
        role="viewer"
        label="Test"
        icon={IconPlugConnected}
        look="small"
        run={() => test(name)}
        done={`${name} is ready`}
      />
      {source !== "file" && <EditRunner runner={runner} />}
      {source === "api" && (
        <DeleteButton
          role="admin"
          what={name}
          run={() => api.DELETE("/runners/{name}", { ...named(name), headers: precondition(etag) })}
        >
          {name === "docker"
            ? "It goes back to its defaults: the usual engine, for every project."
            : "Steps that name it fail, and those that have lost touch with it are interrupted."}
        </DeleteButton>
      )}
    </>
  );
}

export function Runners() {
  return (
    <Panel
      title="Runners"
      about="Where a step’s command can run, other than on the server. A step that names only an image uses docker."
      flush
      actions={<EditRunner />}
    >
      <ListTable
        query={useList("/runners")}
        rowKey={({ name }) => name}
        empty={<Empty title="No runners" />}
        columns={[
          {
            title: "Runner",
            kind: "main",
            cell: (runner) => (
              <Titled title={runner.name}>
                {[RUNNER_KINDS[runner.kind], address(runner), SOURCES[runner.source]]
                  .filter(Boolean)
                  .join(" · ")}
              </Titled>
            ),
          },
          { title: "Projects", cell: ({ projects }) => keptTo(projects) || "For every project" },
          { title: "Actions", kind: "actions", cell: controls },
        ]}
      />
    </Panel>
  );
}
