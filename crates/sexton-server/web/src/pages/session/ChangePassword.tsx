import { api } from "@/api/client";
import { TextField } from "@/form/fields";
import { FormDialog } from "@/form/Form";
import { NewPasswordField } from "./NewPasswordField";

export default function ChangePassword({ onClose }: { onClose: () => void }) {
  return (
    <FormDialog
      title="Change password"
      initial={{ current_password: "", new_password: "" }}
      submit={(body) => api.POST("/me/password", { body })}
      done="Changed. You are signed out everywhere else."
      onClose={onClose}
    >
      <TextField
        path="current_password"
        label="Current password"
        type="password"
        autoComplete="current-password"
        required
        data-autofocus
      />
      <NewPasswordField path="new_password" />
    </FormDialog>
  );
}
