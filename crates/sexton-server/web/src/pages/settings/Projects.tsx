import { IconUsers } from "@tabler/icons-react";
import { api, named } from "@/api/client";
import { useList } from "@/api/hooks";
import { Scope } from "@/api/session";
import type { Item } from "@/api/types";
import { ListField, SwitchField, TextField } from "@/form/fields";
import { FormButton } from "@/form/Form";
import { opener } from "@/form/opener";
import { useFilters } from "@/lib/useFilters";
import { ProjectPause } from "@/parts/holds";
import { describePause } from "@/parts/pauses";
import { Control } from "@/ui/buttons";
import { ListTable } from "@/ui/DataTable";
import { Dialog } from "@/ui/Dialog";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { Tag } from "@/ui/Status";
import { Quiet, Titled } from "@/ui/text";
import { Grants } from "./Grants";

type Project = Item<"/projects">;

export function Projects() {
  const [{ grants }, set] = useFilters();
  const controls = (project: Project) => (
    <>
      <Control
        role="viewer"
        label="Grants"
        icon={IconUsers}
        look="small"
        onClick={() => set({ grants: project.name })}
      />
      <ProjectPause name={project.name} paused={project.pause?.scope === "project"} look="icon" />
      <Scope value={null}>
        <EditProject project={project} />
      </Scope>
    </>
  );
  return (
    <Panel
      title="Projects"
      about="A workflow names its project. Somebody who has only grants sees nothing of the other projects."
      flush
    >
      <ListTable
        query={useList("/projects")}
        rowKey={({ name }) => name}
        projectOf={({ name }) => name}
        empty={<Empty title="No projects yet" />}
        columns={[
          {
            title: "Name",
            kind: "main",
            cell: ({ name, pause }) => (
              <Titled title={name}>{pause && describePause(pause)}</Titled>
            ),
          },
          { title: "Editors’ commands", cell: (project) => <Reach project={project} /> },
          { title: "Run as", kind: "minor", cell: ({ run_as }) => run_as },
          { title: "Actions", kind: "actions", cell: controls },
        ]}
      />
      {grants && (
        <Dialog
          title={`Who has a role in ${grants}`}
          size={560}
          onClose={() => set({ grants: null })}
        >
          <Scope value={grants}>
            <Grants project={grants} />
          </Scope>
        </Dialog>
      )}
    </Panel>
  );
}

function Reach({ project: { trusted, read, write } }: { project: Project }) {
  if (trusted) return <Tag tone="warn">Trusted</Tag>;
  return (
    <>
      Confined
      {read.length > 0 && <Quiet block>Also read {read.join(", ")}</Quiet>}
      {write.length > 0 && <Quiet block>Also write {write.join(", ")}</Quiet>}
    </>
  );
}

function EditProject({ project }: { project: Project }) {
  const { name, trusted, read, write, run_as, etag } = project;
  return (
    <FormButton
      {...opener("a project", name)}
      role="admin"
      initial={{ trusted, read, write, run_as }}
      etag={etag}
      submit={(body, headers) => api.PUT("/projects/{name}", { ...named(name), headers, body })}
    >
      <Quiet>
        The commands of a version that no admin saved are confined: they can read the system’s
        programs, use the network, and write in their run’s folder.
      </Quiet>
      <ListField path="read" label="They may also read" description="Paths on the server." />
      <ListField path="write" label="They may also read and write" />
      <TextField
        path="run_as"
        label="Run as"
        placeholder="As the server’s settings say"
        description="A user for all its commands. The server must run as root."
      />
      <SwitchField
        path="trusted"
        label="Trusted"
        description="Nothing is confined, so its editors can do whatever the server’s user can."
      />
    </FormButton>
  );
}
