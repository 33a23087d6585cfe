import { useState } from "react";
import { answer, api, named } from "@/api/client";
import type { Item, Schemas, Settings } from "@/api/types";
import {
  ChoiceField,
  HiddenField,
  ListField,
  LongTextField,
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
  teams: "Teams",
  discord: "Discord",
  pagerduty: "PagerDuty",
  email: "Email",
  webhook: "Webhook",
};

/** What each chat service calls its address, and where to get one. */
const CHATS: Record<string, { label: string; description: string }> = {
  slack: { label: "Incoming webhook’s address", description: "Slack makes one for a channel." },
  teams: {
    label: "Workflow’s address",
    description:
      "In the channel’s Workflows, add one that posts when a webhook request is received.",
  },
  discord: {
    label: "Webhook’s address",
    description: "Copy it from the channel’s settings, under Integrations.",
  },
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
  const chat = CHATS[values.kind as string];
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
      {chat && <HiddenField {...hidden("url")} {...chat} />}
      {values.kind === "webhook" && (
        <>
          <HiddenField {...hidden("url")} label="Address" />
          <HiddenField
            {...hidden("secret")}
            label="Signing secret"
            optional
            description="Optional: whsec_ and 24 to 64 bytes in base64."
          />
          <LongTextField
            path="body"
            label="Body"
            placeholder={'{ "text": "{{ title }}: {{ body }} {{ link }}" }'}
            description="Optional: JSON whose texts are templates, in place of the standard body."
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
          <MailLogin target={target} />
        </>
      )}
    </>
  );
}

const LOGINS = { password: "Password", oauth: "Microsoft 365 (OAuth)" };

function MailLogin({ target }: Props) {
  const { values, set } = useFormContext();
  const [chosen, choose] = useState<keyof typeof LOGINS>();
  const login = chosen ?? (values.tenant || values.client_id ? "oauth" : "password");
  const kept = (path: string) => target?.hidden.includes(path);
  const change = (to: keyof typeof LOGINS) => {
    const [own, other] =
      to === "oauth" ? ["client_secret", "password"] : ["password", "client_secret"];
    const dropped = [own, `${other}_env`, "tenant", "client_id", "token_url", "scope"];
    const rest = Object.entries(values).filter(([key]) => !dropped.includes(key));
    const host = values.host ?? (to === "oauth" ? "smtp.office365.com" : undefined);
    // Null removes the stored secret of the other way.
    set("", { ...Object.fromEntries(rest), host, [other]: kept(other) ? null : undefined });
    choose(to);
  };
  return (
    <>
      <ModeChips label="Signs in with" choices={LOGINS} value={login} onChange={change} />
      {login === "password" ? (
        <Row>
          <TextField path="username" label="User name" autoComplete="off" />
          <HiddenField path="password" kept={kept("password")} label="Password" optional />
        </Row>
      ) : (
        <>
          <Row>
            {values.token_url === undefined ? (
              <TextField path="tenant" label="Directory (tenant) ID" required />
            ) : (
              <TextField path="token_url" label="Token address" />
            )}
            <TextField path="client_id" label="Application (client) ID" required />
          </Row>
          <Row>
            <HiddenField path="client_secret" kept={kept("client_secret")} label="Client secret" />
            <TextField
              path="username"
              label="Mailbox"
              placeholder="The sender’s"
              autoComplete="off"
            />
          </Row>
        </>
      )}
    </>
  );
}
