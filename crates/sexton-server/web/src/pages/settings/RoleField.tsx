import { Input, NativeSelect, Select, Stack } from "@mantine/core";
import { use, useState } from "react";
import { can, Me } from "@/api/session";
import type { Role } from "@/api/types";
import { ChoiceField } from "@/form/fields";
import { useField } from "@/form/Form";
import { useOwnProjects } from "@/form/ProjectField";
import { Quiet } from "@/ui/text";

export const ROLES = {
  viewer: "Viewer: sees everything but secrets",
  operator: "Operator: also runs, approves, pauses and repairs",
  editor: "Editor: also changes workflows",
  admin: "Admin: also manages access and settings",
};

/** The role for the installation, and the grants. */
export function RoleField({ fromProvider }: { fromProvider?: boolean }) {
  return (
    <>
      {can(use(Me)!, "admin", null) && (
        <ChoiceField
          path="role"
          label="Role"
          choices={{ ...ROLES, none: "None: only the projects below" }}
          disabled={fromProvider}
          description={
            fromProvider ? "It comes from single sign-on." : "It holds in every project."
          }
        />
      )}
      {fromProvider ? <Quiet>So do their grants.</Quiet> : <GrantsField />}
    </>
  );
}

function GrantsField() {
  const { value = {}, set, error } = useField<Record<string, Role>>("grants");
  const [typed, setTyped] = useState("");
  const known = useOwnProjects()?.map(({ value }) => value) ?? [];
  const offered = [...new Set([...known, typed.trim()])];
  const choices = Object.entries({ ...ROLES, none: "None: take the grant away" });
  return (
    <Stack gap={6}>
      {Object.entries(value).map(([project, role]) => (
        <NativeSelect
          key={project}
          label={`In ${project}`}
          data={choices.map(([value, label]) => ({ value, label }))}
          value={role}
          onChange={({ target }) => set({ ...value, [project]: target.value as Role })}
        />
      ))}
      <Select
        label="Add a grant"
        placeholder="Choose or type a project"
        searchable
        limit={60}
        selectFirstOptionOnChange
        data={offered.filter((name) => name && !Object.hasOwn(value, name))}
        value={null}
        searchValue={typed}
        onInput={({ currentTarget }) => setTyped(currentTarget.value)}
        onBlur={() => setTyped("")}
        onOptionSubmit={(project) => {
          set({ ...value, [project]: "viewer" });
          setTyped("");
        }}
      />
      {error && <Input.Error>{error}</Input.Error>}
    </Stack>
  );
}
