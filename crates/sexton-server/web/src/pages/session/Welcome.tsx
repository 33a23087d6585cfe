import { Text } from "@mantine/core";
import { useHash } from "@mantine/hooks";
import { useQuery } from "@tanstack/react-query";
import { answer, api } from "@/api/client";
import { TextField } from "@/form/fields";
import { Form, FormButtons, useForm } from "@/form/Form";
import { BASE } from "@/lib/base";
import { Loaded } from "@/ui/states";
import { TextLink } from "@/ui/text";
import { Card } from "./Card";
import { NewPasswordField } from "./NewPasswordField";

/** Where a one-time link leads. Its token is in the fragment, which no server or proxy logs. */
export default function Welcome() {
  // Opening another link in the same tab changes only the fragment, and loads no page.
  const token = useHash({ getInitialValueInEffect: false })[0].slice(1);
  return <ChoosePassword key={token} token={token} />;
}

function ChoosePassword({ token }: { token: string }) {
  const link = useQuery({
    queryKey: ["link", token],
    queryFn: () => answer(api.POST("/session/link/check", { body: { token } })),
    staleTime: "static",
  });
  const form = useForm({
    initial: { token, password: "" },
    submit: (body) => api.POST("/session/link", { body }),
    then: () => location.replace(`${BASE}/`),
  });
  return (
    <Card title="Welcome">
      <Loaded query={link}>
        {({ name }) => (
          <Form form={form} saveOnEnter>
            <Text c="dimmed">
              {name ? `Choose a password for ${name}.` : "Make the first admin's account."}
            </Text>
            {!name && (
              <TextField path="name" label="Name" autoComplete="username" required autoFocus />
            )}
            <NewPasswordField path="password" />
            <FormButtons label="Continue" />
          </Form>
        )}
      </Loaded>
      {link.error && <TextLink to="/">Sign in with a password</TextLink>}
    </Card>
  );
}
