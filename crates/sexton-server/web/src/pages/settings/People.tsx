import { IconKey } from "@tabler/icons-react";
import { use } from "react";
import { answer, api, byId, precondition } from "@/api/client";
import { useList } from "@/api/hooks";
import { describeRights, Me } from "@/api/session";
import type { Item } from "@/api/types";
import { ListField, SwitchField, TextField } from "@/form/fields";
import { FormButton } from "@/form/Form";
import { opener } from "@/form/opener";
import { navigate } from "@/lib/base";
import { showMoment } from "@/lib/time";
import { ActionButton, DeleteButton } from "@/ui/buttons";
import { ListTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { Status } from "@/ui/Status";
import { Quiet, Titled } from "@/ui/text";
import { Relative } from "@/ui/Time";
import { RoleField } from "./RoleField";
import { useShownOnce } from "./ShownOnce";

type Person = Item<"/people">;

const WAYS = { password: "Signs in with a password", oidc: "Single sign-on", invited: "Invited" };

export function People() {
  const me = use(Me);
  const [dialog, show] = useShownOnce();
  const showLink = (name: string, { url, expires_at }: { url: string; expires_at: string }) =>
    show({
      title: `A link for ${name}`,
      about: `With it they choose a password, once, until ${showMoment(expires_at)}.`,
      text: url,
    });
  const invite = (
    <FormButton
      {...opener("a person")}
      done={undefined}
      role="admin"
      submitLabel="Invite"
      initial={{ name: "", role: "viewer" as const }}
      submit={(body) => answer(api.POST("/people", { body }))}
      then={({ person, link }) => showLink(person.name, link)}
    >
      <TextField
        path="name"
        label="Name"
        description="What they sign in with."
        required
        data-autofocus
      />
      <RoleField />
    </FormButton>
  );
  const controls = ({ id, name, role, grants, groups, disabled, sign_in, etag }: Person) => (
    <>
      {sign_in !== "oidc" && name === me?.name && <ChooseOwnPassword id={id} />}
      {sign_in !== "oidc" && name !== me?.name && !disabled && (
        <ActionButton
          role="admin"
          label="Reset the password"
          icon={IconKey}
          look="icon"
          confirm={{
            question: `Reset the password of ${name}?`,
            body: "They are signed out, and you get a link with which they choose a new one.",
          }}
          run={() => answer(api.POST("/people/{id}/link", { ...byId(id), body: { reset: true } }))}
          then={(link) => showLink(name, link)}
        />
      )}
      <FormButton
        {...opener("a person", name)}
        role="admin"
        initial={{ role, grants, groups, disabled }}
        etag={etag}
        submit={(body, headers) => api.PATCH("/people/{id}", { ...byId(id), headers, body })}
      >
        <RoleField fromProvider={sign_in === "oidc"} />
        {sign_in === "oidc" ? (
          <Quiet>Their groups come from single sign-on.</Quiet>
        ) : (
          <ListField
            path="groups"
            label="Groups"
            description="An approval can ask for one as group:NAME."
          />
        )}
        <SwitchField path="disabled" label="Disabled" description="They cannot sign in." />
      </FormButton>
      <DeleteButton
        role="admin"
        what={name}
        run={() => api.DELETE("/people/{id}", { ...byId(id), headers: precondition(etag) })}
      >
        They are signed out. The audit log keeps their name.
      </DeleteButton>
    </>
  );
  return (
    <Panel title="People" flush actions={invite}>
      <ListTable
        query={useList("/people")}
        rowKey={({ id }) => id}
        empty={<Empty title="Nobody yet" />}
        columns={[
          {
            title: "Name",
            kind: "main",
            cell: ({ name, sign_in }) => <Titled title={name}>{WAYS[sign_in]}</Titled>,
          },
          {
            title: "Role",
            cell: (person) => (
              <>
                {describeRights(person)} {person.disabled && <Status status="disabled" />}
              </>
            ),
          },
          { title: "Groups", cell: ({ groups }) => groups.join(", ") || null },
          {
            title: "Last seen",
            kind: "minor",
            cell: ({ last_seen_at }) =>
              last_seen_at ? <Relative at={last_seen_at} past /> : "Never",
          },
          { title: "Actions", kind: "actions", cell: controls },
        ]}
      />
      {dialog}
    </Panel>
  );
}

/** A reset would sign the admin out before its link was shown, so this keeps the old password. */
function ChooseOwnPassword({ id }: { id: number }) {
  return (
    <ActionButton
      role="admin"
      label="Choose a new password"
      icon={IconKey}
      look="icon"
      confirm={{
        question: "Choose a new password for yourself?",
        body: "Your present password works until you have chosen the new one. You are then signed out everywhere else.",
      }}
      run={() => answer(api.POST("/people/{id}/link", byId(id)))}
      then={({ url }) => navigate(`/welcome${new URL(url).hash}`)}
    />
  );
}
