import { TextField } from "@/form/fields";

export function NewPasswordField({ path }: { path: string }) {
  return (
    <TextField
      path={path}
      label="New password"
      type="password"
      autoComplete="new-password"
      description="12 characters or more."
      required
    />
  );
}
