import { Button, Code, Divider } from "@mantine/core";
import { api, API, queries } from "@/api/client";
import { useGet } from "@/api/hooks";
import { TextField } from "@/form/fields";
import { Form, FormButtons, useForm } from "@/form/Form";
import { currentPath } from "@/lib/base";
import { withQuery } from "@/lib/links";
import { useFilters } from "@/lib/useFilters";
import { Notice } from "@/ui/layout";
import { Card } from "./Card";

const FAILURES = new Map([
  ["not_allowed", "That account may not sign in here."],
  ["expired", "Signing in took too long. Try again."],
  ["provider", "The sign-in service gave an error. The server's log says more."],
  ["name_taken", "Somebody here already has that name. Ask an admin."],
  [
    "too_many_groups",
    "You are in too many groups for the sign-in service to list. An admin finds the remedy in the server's log.",
  ],
]);

export default function SignIn() {
  const options = useGet("/session/options").data;
  const [{ error = "" }] = useFilters();
  const form = useForm({
    initial: { name: "", password: "" },
    submit: (body) => api.POST("/session", { body }),
    // Somebody else may have used this tab until their session ended.
    then: () => queries.removeQueries({ type: "inactive" }),
  });
  const next = currentPath() === "/sign-in" ? "/" : currentPath() + location.search;
  return (
    <Card title="Sign in">
      {FAILURES.has(error) && <Notice tone="bad">{FAILURES.get(error)}</Notice>}
      {options?.needs_setup && (
        <Notice tone="live">
          Nobody has an account yet. Open the link that the server printed when it started, or get a
          new one with <Code>sexton people link</Code>.
        </Notice>
      )}
      {options?.oidc && (
        <>
          <Button component="a" variant="default" href={withQuery(`${API}/oidc/start`, { next })}>
            Continue with {options.oidc.label}
          </Button>
          <Divider label="or" />
        </>
      )}
      <Form form={form} saveOnEnter>
        <TextField
          path="name"
          label="Name"
          autoComplete="username"
          autoCapitalize="none"
          required
          autoFocus
        />
        <TextField
          path="password"
          label="Password"
          type="password"
          autoComplete="current-password"
          required
        />
        <FormButtons label="Sign in" />
      </Form>
    </Card>
  );
}
