import { use } from "react";
import { answer, api, byId } from "@/api/client";
import { useList } from "@/api/hooks";
import { can, describeRights, Me } from "@/api/session";
import type { Role } from "@/api/types";
import { ChoiceField, TextField } from "@/form/fields";
import { FormButton } from "@/form/Form";
import { opener } from "@/form/opener";
import { DeleteButton } from "@/ui/buttons";
import { ListTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { Titled } from "@/ui/text";
import { Relative, Time } from "@/ui/Time";
import { RoleField } from "./RoleField";
import { useShownOnce } from "./ShownOnce";

export function Tokens() {
  const [dialog, show] = useShownOnce();
  const role: Role = can(use(Me)!, "admin", null) ? "viewer" : "none";
  const add = (
    <FormButton
      {...opener("a token")}
      done={undefined}
      role="admin"
      submitLabel="Create"
      initial={{ name: "", role, expires_in: "90d" }}
      submit={(body) => answer(api.POST("/tokens", { body }))}
      then={({ name, secret }) =>
        show({
          title: `The token ${name}`,
          about: "Send it as a bearer token, or set SEXTON_TOKEN to it.",
          text: secret,
        })
      }
    >
      <TextField path="name" label="Name" placeholder="ci" required data-autofocus />
      <RoleField />
      <ChoiceField
        path="expires_in"
        label="Expires"
        choices={{ "30d": "In 30 days", "90d": "In 90 days", "365d": "In a year", "": "Never" }}
      />
    </FormButton>
  );
  return (
    <Panel
      title="Tokens"
      about="For scripts, and the command line on other machines."
      flush
      actions={add}
    >
      <ListTable
        query={useList("/tokens")}
        projectOf={({ role, grants }) =>
          role === "none" ? (Object.keys(grants)[0] ?? null) : null
        }
        rowKey={({ id }) => id}
        empty={<Empty title="No tokens" />}
        columns={[
          {
            title: "Name",
            kind: "main",
            cell: ({ name, created_by }) => <Titled title={name}>Made by {created_by}</Titled>,
          },
          { title: "Role", cell: describeRights },
          {
            title: "Last used",
            kind: "minor",
            cell: ({ last_used_at }) =>
              last_used_at ? <Relative at={last_used_at} past /> : "Never",
          },
          {
            title: "Expires",
            kind: "minor",
            cell: ({ expires_at }) => (expires_at ? <Time at={expires_at} /> : "Never"),
          },
          {
            title: "Actions",
            kind: "actions",
            cell: ({ id, name }) => (
              <DeleteButton
                role="admin"
                what={name}
                run={() => api.DELETE("/tokens/{id}", byId(id))}
              >
                Whatever uses it is refused from now on.
              </DeleteButton>
            ),
          },
        ]}
      />
      {dialog}
    </Panel>
  );
}
