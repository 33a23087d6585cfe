import { api, namedIn, precondition } from "@/api/client";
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
import { Quiet } from "@/ui/text";
import { fullName, valueTable } from "./valueColumns";

type Variable = Item<"/vars">;

const VALUE = {
  title: "Value",
  cell: ({ value }: Variable) => (value ? <ShortValue text={value} /> : <Quiet>Empty</Quiet>),
};

export function Variables() {
  return (
    <Panel
      title="Variables"
      about="Steps read them as {{ vars.NAME }}, their project’s first. Viewers can see them, so keep passwords in secrets."
      flush
      actions={<EditVariable />}
    >
      <ListTable
        query={useList("/vars")}
        empty={<Empty title="No variables" />}
        {...valueTable<Variable>([VALUE], (variable) => (
          <>
            <EditVariable variable={variable} />
            <DeleteButton
              role="admin"
              what={fullName(variable)}
              run={() =>
                api.DELETE("/vars/{name}", {
                  ...namedIn(variable),
                  headers: precondition(variable.etag),
                })
              }
            >
              {variable.project
                ? "The project’s steps then read the variable of this name for all projects. If there is none, those that need it fail."
                : "Steps that need it fail, unless their project has its own."}
            </DeleteButton>
          </>
        ))}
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
        api.PUT("/vars/{name}", { ...namedIn(rest), headers, body: { value } })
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
