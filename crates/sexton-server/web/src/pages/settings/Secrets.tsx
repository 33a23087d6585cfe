import { api, precondition } from "@/api/client";
import { useList } from "@/api/hooks";
import { EditSecret, secretPlace } from "@/form/EditSecret";
import { DeleteButton } from "@/ui/buttons";
import { ListTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { Titled } from "@/ui/text";
import { Time } from "@/ui/Time";

export function Secrets() {
  return (
    <Panel
      title="Secrets"
      about="Steps read them as {{ secrets.NAME }}. They are stored encrypted, and never shown again."
      flush
      actions={<EditSecret />}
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
                <EditSecret secret={secret} />
                <DeleteButton
                  role="admin"
                  what={secret.name}
                  run={() =>
                    api.DELETE("/secrets/{name}", {
                      ...secretPlace(secret),
                      headers: precondition(secret.etag),
                    })
                  }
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
