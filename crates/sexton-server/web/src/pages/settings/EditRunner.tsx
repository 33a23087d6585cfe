import { api, named } from "@/api/client";
import type { Item, Schemas, Settings } from "@/api/types";
import {
  HiddenField,
  ListField,
  LongTextField,
  ModeChips,
  NumberField,
  Row,
  TextField,
} from "@/form/fields";
import { FormButton, useFormContext } from "@/form/Form";
import { JsonField } from "@/form/InputFields";
import { opener } from "@/form/opener";
import { KeptToField } from "@/form/ProjectField";
import { DurationField } from "@/form/timeFields";

export const RUNNER_KINDS = { docker: "Docker or Podman", kubernetes: "Kubernetes", ssh: "SSH" };

type Props = { runner?: Item<"/runners"> };

export function EditRunner({ runner }: Props) {
  return (
    <FormButton
      {...opener("a runner", runner?.name)}
      role="admin"
      initial={{ name: runner?.name ?? "", kind: "docker", ...(runner?.settings as Settings) }}
      etag={runner?.etag ?? null}
      submit={({ name, ...body }, headers) =>
        api.PUT("/runners/{name}", { ...named(name), headers, body: body as Schemas["Runner"] })
      }
    >
      <Fields runner={runner} />
      <TextField
        path="server_url"
        label="Sexton’s address from there"
        placeholder="Its public address"
        description="Only steps with models need it."
      />
      <KeptToField />
    </FormButton>
  );
}

function Fields({ runner }: Props) {
  const { values, set } = useFormContext();
  const { name, kind, projects, server_url } = values;
  return (
    <>
      {!runner && <TextField path="name" label="Name" required data-autofocus />}
      {!runner && (
        <ModeChips
          label="Kind"
          choices={RUNNER_KINDS}
          value={kind as string}
          onChange={(kind) => set("", { name, kind, projects, server_url })}
        />
      )}
      {kind === "docker" && <Docker />}
      {kind === "kubernetes" && <Kubernetes />}
      {kind === "ssh" && <Ssh runner={runner} />}
    </>
  );
}

function Docker() {
  return (
    <>
      <TextField
        path="host"
        label="Engine"
        placeholder="unix:///var/run/docker.sock"
        description="By default the one that DOCKER_HOST names, or the usual one."
      />
      <ListField
        path="mounts"
        label="Mounts"
        description="Such as /srv/in:/in:ro. Every step on this runner gets them."
      />
      <Row>
        <TextField path="user" label="User" placeholder="The image’s" />
        <TextField path="network" label="Network" placeholder="The usual" />
      </Row>
    </>
  );
}

function Kubernetes() {
  return (
    <>
      <TextField
        path="kubeconfig"
        label="Kubeconfig"
        description="A file on the server. By default the pod’s own account, else KUBECONFIG."
      />
      <Row>
        <TextField path="context" label="Context" placeholder="The current one" />
        <TextField path="namespace" label="Namespace" placeholder="The context’s" />
      </Row>
      <JsonField
        path="pod"
        label="Pod"
        placeholder={'{ "serviceAccountName": "reports" }'}
        description="JSON that is merged into each pod’s spec."
      />
      <DurationField path="start_within" label="A pod must start within" fallback="10m" />
    </>
  );
}

function Ssh({ runner }: Props) {
  return (
    <>
      <Row>
        <TextField path="host" label="Host" required />
        <NumberField path="port" label="Port" placeholder="22" />
      </Row>
      <Row>
        <TextField path="user" label="User" placeholder="The server’s" autoComplete="off" />
        <TextField path="folder" label="Folder" placeholder="The user’s home" />
      </Row>
      <HiddenField
        path="key"
        label="Private key"
        description="With no passphrase. It is stored encrypted, and never shown again."
        kept={runner?.hidden.includes("key")}
        optional
        long
      />
      <TextField path="key_file" label="Or the key’s file on the server" />
      <LongTextField
        path="host_key"
        label="Host key"
        placeholder="ssh-ed25519 AAAA…"
        description="As ssh-keyscan prints it. Without it, the host must be in the server’s known_hosts."
      />
    </>
  );
}
