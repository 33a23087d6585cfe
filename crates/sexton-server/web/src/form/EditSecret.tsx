import { answer, api, namedIn } from "@/api/client";
import type { Item } from "@/api/types";
import { LongTextField, TextField } from "./fields";
import { FormButton } from "./Form";
import { opener } from "./opener";
import { ProjectField } from "./ProjectField";

type Secret = Item<"/secrets">;

interface Props {
  secret?: Secret;
  /** The name to offer for a new secret. */
  name?: string;
  onAdded?: (name: string) => void;
}

export function EditSecret({ secret, name = "", onAdded }: Props) {
  return (
    <FormButton
      {...opener("a secret", secret?.name)}
      // The browser must not keep the value, which is all the work.
      keepAs={undefined}
      role="admin"
      initial={{ name: secret?.name ?? name, project: secret?.project, value: "" }}
      etag={secret?.etag ?? null}
      submit={({ value, ...place }, headers) =>
        answer(api.PUT("/secrets/{name}", { ...namedIn(place), headers, body: { value } }))
      }
      then={({ name }) => onAdded?.(name)}
    >
      {!secret && (
        <>
          <TextField path="name" label="Name" placeholder="REPORT_TOKEN" required data-autofocus />
          <ProjectField path="project" placeholder="All projects" />
        </>
      )}
      <LongTextField path="value" label="Value" secret required />
    </FormButton>
  );
}
