import { api, namedIn, precondition } from "@/api/client";
import { useList } from "@/api/hooks";
import type { Item } from "@/api/types";
import { EditSecret } from "@/form/EditSecret";
import { DeleteButton } from "@/ui/buttons";
import { ListTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { valueTable } from "./valueColumns";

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
        empty={<Empty title="No secrets" />}
        {...valueTable<Item<"/secrets">>([], (secret) => (
          <>
            <EditSecret secret={secret} />
            <DeleteButton
              role="admin"
              what={secret.name}
              run={() =>
                api.DELETE("/secrets/{name}", {
                  ...namedIn(secret),
                  headers: precondition(secret.etag),
                })
              }
            >
              Steps and webhooks that use it fail.
            </DeleteButton>
          </>
        ))}
      />
    </Panel>
  );
}
