import { api } from "@/api/client";
import { get, useList } from "@/api/hooks";
import type { Item } from "@/api/types";
import { LongTextField, TextField } from "@/form/fields";
import { FormButton } from "@/form/Form";
import { ProjectField } from "@/form/pickers";
import { DeleteButton } from "@/ui/buttons";
import { ListTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { Titled } from "@/ui/text";
import { Time } from "@/ui/Time";
import { opener, refuseTaken } from "./shared";

type Secret = Item<"/secrets">;

const place = ({ name, project }: Pick<Secret, "name" | "project">) => ({
  params: { path: { name }, query: { project: project ?? undefined } },
});

export function Secrets() {
  return (
    <Panel
      title="Secrets"
      about="Steps read them as {{ secrets.NAME }}. They are stored encrypted, and never shown again."
      flush
      actions={<Edit />}
    >
      <ListTable
        query={useList("/secrets")}
        rowKey={({ project, name }) => `${project}/${name}`}
        empty={<Empty title="No secrets" />}
        columns={[
          { title: "Name", kind: "main", cell: ({ name }) => <Titled title={name} /> },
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
            cell: (secret) => (
              <>
                <Edit secret={secret} />
                <DeleteButton
                  role="admin"
                  what={secret.name}
                  run={() => api.DELETE("/secrets/{name}", place(secret))}
                >
                  Steps and webhooks that use it fail.
                </DeleteButton>
              </>
            ),
          },
        ]}
      />
    </Panel>
  );
}

function Edit({ secret }: { secret?: Secret }) {
  return (
    <FormButton
      {...opener("a secret", secret?.name)}
      role="admin"
      initial={{ name: "", ...secret, value: "" }}
      submit={async ({ value, ...own }) => {
        if (!secret)
          refuseTaken(
            await get("/secrets"),
            ({ name, project }) => name === own.name && project === (own.project ?? null),
          );
        return api.PUT("/secrets/{name}", { ...place(own), body: { value } });
      }}
    >
      {!secret && (
        <>
          <TextField path="name" label="Name" placeholder="REPORT_TOKEN" required data-autofocus />
          <ProjectField path="project" placeholder="All projects" />
        </>
      )}
      <LongTextField path="value" label="Value" required />
    </FormButton>
  );
}
