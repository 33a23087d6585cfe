import { api, fieldError, named } from "@/api/client";
import { useList } from "@/api/hooks";
import type { Role } from "@/api/types";
import { ChoiceField, TextField } from "@/form/fields";
import { FormButton } from "@/form/Form";
import { opener } from "@/form/opener";
import { words } from "@/lib/format";
import { ActionButton } from "@/ui/buttons";
import { ListTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { Titled } from "@/ui/text";
import { ROLES } from "./RoleField";

export function Grants({ project: name }: { project: string }) {
  const place = (holder: string) => ({ params: { path: { name, holder } } });
  const grants = useList("/projects/{name}/grants", named(name).params);
  const hasGrant = (typed: string) =>
    grants.data?.some(({ holder }) => holder.toLowerCase() === typed.trim().toLowerCase());
  const edit = (grant?: { holder: string; role: Role }) => (
    <FormButton
      {...opener("a grant", grant?.holder)}
      keepAs={undefined}
      role="admin"
      initial={{ holder: grant?.holder ?? "", role: grant?.role ?? "viewer" }}
      submit={async ({ holder, role }) => {
        // Or adding a viewer could take away an admin's role.
        if (!grant && hasGrant(holder))
          throw fieldError("holder", "They already have a grant here. Edit that one.");
        return api.PUT("/projects/{name}/grants/{holder}", { ...place(holder), body: { role } });
      }}
    >
      {!grant && (
        <TextField
          path="holder"
          label="Who"
          description="A person’s name, or token: and a token’s name."
          required
          data-autofocus
        />
      )}
      <ChoiceField path="role" label="Role" choices={ROLES} />
    </FormButton>
  );
  return (
    <Panel
      title="Grants"
      about="A role for the installation counts here too."
      flush
      actions={edit()}
    >
      <ListTable
        query={grants}
        rowKey={({ holder }) => holder}
        empty={<Empty title="No grants" />}
        columns={[
          { title: "Who", kind: "main", cell: ({ holder }) => <Titled title={holder} /> },
          { title: "Role", cell: ({ role }) => words(role) },
          {
            title: "Actions",
            kind: "actions",
            cell: (grant) => (
              <>
                {edit(grant)}
                <ActionButton
                  role="admin"
                  label="Remove"
                  look="small"
                  confirm={{
                    question: `Remove the grant of ${grant.holder}?`,
                    body: "It takes effect at once.",
                    danger: true,
                  }}
                  run={() => api.DELETE("/projects/{name}/grants/{holder}", place(grant.holder))}
                />
              </>
            ),
          },
        ]}
      />
    </Panel>
  );
}
