import { answer, api, named } from "@/api/client";
import type { Item, Schemas, Settings } from "@/api/types";
import {
  ChoiceField,
  HiddenField,
  ListField,
  ModeChips,
  NumberField,
  Row,
  TextField,
} from "./fields";
import { FormButton, useFormContext } from "./Form";
import { opener } from "./opener";
import { KeptToField } from "./ProjectField";

export const TARGET_KINDS: Record<string, string> = {
  slack: "Slack",
  pagerduty: "PagerDuty",
  email: "Email",
  webhook: "Webhook",
};

type Props = { target?: Item<"/targets"> };

export function EditTarget({ target, onAdded }: Props & { onAdded?: (name: string) => void }) {
  const initial = { name: target?.name ?? "", kind: "slack", ...(target?.settings as Settings) };
  return (
    <FormButton
      {...opener("a target", target?.name)}
      role="admin"
      initial={initial}
      etag={target?.etag ?? null}
      submit={({ name, ...body }, headers) =>
        answer(
          api.PUT("/targets/{name}", { ...named(name), headers, body: body as Schemas["Target"] }),
        )
      }
      then={({ name }) => onAdded?.(name)}
    >
      <Fields target={target} />
      <KeptToField />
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
            optional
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
            <HiddenField {...hidden("password")} label="Password" optional />
          </Row>
        </>
      )}
    </>
  );
}
