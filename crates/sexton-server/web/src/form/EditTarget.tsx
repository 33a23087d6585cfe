import { api, named } from "@/api/client";
import { get } from "@/api/hooks";
import type { Item, Schemas, Settings } from "@/api/types";
import {
  ChoiceField,
  HiddenField,
  ListField,
  ModeChips,
  NumberField,
  Row,
  TextField,
} from "@/form/fields";
import { FormButton, useFormContext } from "@/form/Form";
import { opener, refuseTaken } from "./shared";

export const TARGET_KINDS: Record<string, string> = {
  slack: "Slack",
  pagerduty: "PagerDuty",
  email: "Email",
  webhook: "Webhook",
};

type Props = { target?: Item<"/targets"> };

export function EditTarget({ target }: Props) {
  const initial = { name: target?.name ?? "", kind: "slack", ...(target?.settings as Settings) };
  return (
    <FormButton
      {...opener("a target", target?.name)}
      role="admin"
      initial={initial}
      submit={async ({ name, ...body }) => {
        if (!target) refuseTaken(await get("/targets"), (other) => other.name === name);
        return api.PUT("/targets/{name}", { ...named(name), body: body as Schemas["Target"] });
      }}
    >
      <Fields target={target} />
    </FormButton>
  );
}

function Fields({ target }: Props) {
  const { values, set } = useFormContext();
  const hidden = (path: string) => ({ path, kept: target?.hidden.includes(path) });
  return (
    <>
      {!target && <TextField path="name" label="Name" placeholder="ops" required data-autofocus />}
      {!target && (
        <ModeChips
          label="Kind"
          choices={TARGET_KINDS}
          value={values.kind as string}
          onChange={(kind) => set("", { name: values.name, kind })}
        />
      )}
      {values.kind === "slack" && (
        <HiddenField
          {...hidden("url")}
          label="Incoming webhook’s address"
          description="Slack makes one for a channel."
        />
      )}
      {values.kind === "webhook" && (
        <>
          <HiddenField {...hidden("url")} label="Address" />
          <HiddenField
            {...hidden("secret")}
            label="Signing secret"
            description="Optional: whsec_ and 24 to 64 bytes in base64."
          />
        </>
      )}
      {values.kind === "pagerduty" && (
        <>
          <HiddenField {...hidden("routing_key")} label="Integration key" />
          <TextField
            path="url"
            label="Events address"
            placeholder="Only for an account in the EU"
          />
        </>
      )}
      {values.kind === "email" && (
        <>
          <Row>
            <TextField path="from" label="From" required />
            <ListField path="to" label="To" />
          </Row>
          <Row>
            <TextField path="host" label="SMTP server" required />
            <NumberField path="port" label="Port" min={1} max={65_535} placeholder="The usual" />
          </Row>
          <ChoiceField
            path="encryption"
            label="Encryption"
            choices={{
              "": "The usual for the port",
              starttls: "STARTTLS",
              tls: "TLS",
              none: "None",
            }}
          />
          <Row>
            <TextField path="username" label="User name" autoComplete="off" />
            <HiddenField {...hidden("password")} label="Password" />
          </Row>
        </>
      )}
    </>
  );
}
