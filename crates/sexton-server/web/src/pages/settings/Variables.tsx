import { api, precondition } from "@/api/client";
import { useList } from "@/api/hooks";
import type { Item } from "@/api/types";
import { LongTextField, TextField } from "@/form/fields";
import { FormButton } from "@/form/Form";
import { opener } from "@/form/opener";
import { ProjectField } from "@/form/ProjectField";
import { ShortValue } from "@/parts/ShortValue";
import { DeleteButton } from "@/ui/buttons";
import { ListTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { Quiet, Titled } from "@/ui/text";
import { Time } from "@/ui/Time";

type Variable = Item<"/vars">;
type Place = Pick<Variable, "name" | "project">;

const place = ({ name, project }: Place) => ({
  params: { path: { name }, query: { project: project ?? undefined } },
});
/** A project's variable may have the name of the installation's. */
const fullName = ({ name, project }: Place) => (project ? `${name} of ${project}` : name);

export function Variables() {
  return (
    <Panel
      title="Variables"
      about="Steps read them as {{ vars.NAME }}, their project’s first. Everybody can see them, so keep passwords in secrets."
      flush
      actions={<EditVariable />}
    >
      <ListTable
        query={useList("/vars")}
        rowKey={fullName}
        empty={<Empty title="No variables" />}
        columns={[
          { title: "Name", kind: "main", cell: ({ name }) => <Titled title={name} /> },
          {
            title: "Value",
            cell: ({ value }) => (value ? <ShortValue text={value} /> : <Quiet>Empty</Quiet>),
          },
          { title: "Project", cell: ({ project }) => project ?? "All projects" },
          {
            title: "Changed",
            kind: "minor",
            cell: ({ updated_at, updated_by }) => (
              <>
                <Time at={updated_at} /> by {updated_by}
              </>
            ),
          },
          {
            title: "Actions",
            kind: "actions",
            cell: (variable) => (
              <>
                <EditVariable variable={variable} />
                <DeleteButton
                  role="admin"
                  what={fullName(variable)}
                  run={() =>
                    api.DELETE("/vars/{name}", {
                      ...place(variable),
                      headers: precondition(variable.etag),
                    })
                  }
                >
                  {variable.project
                    ? "The project’s steps then read the variable of this name for all projects. If there is none, those that need it fail."
                    : "Steps that need it fail, unless their project has its own."}
                </DeleteButton>
              </>
            ),
          },
        ]}
      />
    </Panel>
  );
}

function EditVariable({ variable }: { variable?: Variable }) {
  const { name = "", project, value = "" } = variable ?? {};
  return (
    <FormButton
      {...opener("a variable", variable && fullName(variable))}
      role="admin"
      initial={{ name, project, value }}
      etag={variable?.etag ?? null}
      submit={({ value = "", ...rest }, headers) =>
        api.PUT("/vars/{name}", { ...place(rest), headers, body: { value } })
      }
    >
      {!variable && (
        <>
          <TextField path="name" label="Name" placeholder="DB_HOST" required data-autofocus />
          <ProjectField path="project" placeholder="All projects" />
        </>
      )}
      <LongTextField path="value" label="Value" />
    </FormButton>
  );
}
