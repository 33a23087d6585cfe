import { ChoiceField } from "@/form/fields";

const ROLES = {
  viewer: "Viewer: sees everything but secrets",
  editor: "Editor: also changes, runs and approves",
  admin: "Admin: also manages people and settings",
};

export function RoleField({ fromProvider }: { fromProvider?: boolean }) {
  return (
    <ChoiceField
      path="role"
      label="Role"
      choices={ROLES}
      disabled={fromProvider}
      description={fromProvider && "It comes from single sign-on."}
    />
  );
}
