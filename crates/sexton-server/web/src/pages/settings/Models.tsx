import { api, named, precondition } from "@/api/client";
import { useList } from "@/api/hooks";
import type { Item } from "@/api/types";
import { ChoiceField, HiddenField, Row, TextField } from "@/form/fields";
import { FormButton } from "@/form/Form";
import { opener } from "@/form/opener";
import { KeptToField } from "@/form/ProjectField";
import { DeleteButton } from "@/ui/buttons";
import { ListTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { Tag } from "@/ui/Status";
import { Message, Quiet, Titled } from "@/ui/text";
import { Prices } from "./Prices";
import { keptTo, SOURCES } from "./services";

type Provider = Item<"/providers">;

export function Models() {
  const providers = useList("/providers");
  return (
    <>
      <Panel title="Model providers" flush actions={<EditProvider />}>
        <ListTable
          query={providers}
          rowKey={({ name }) => name}
          empty={<Empty title="No providers" />}
          columns={[
            {
              title: "Provider",
              kind: "main",
              cell: ({ name, source, settings }) => (
                <Titled title={name}>
                  {[settings.base_url, keptTo(settings.projects), SOURCES[source]]
                    .filter(Boolean)
                    .join(" · ")}
                </Titled>
              ),
            },
            {
              title: "State",
              cell: ({ problem }) =>
                problem ? (
                  <>
                    <Tag>Not ready</Tag>{" "}
                    <Quiet>
                      <Message>{problem}</Message>
                    </Quiet>
                  </>
                ) : (
                  <Tag tone="good">Ready</Tag>
                ),
            },
            {
              title: "Actions",
              kind: "actions",
              cell: (provider) =>
                provider.source !== "file" && (
                  <>
                    <EditProvider provider={provider} />
                    {provider.source === "api" && (
                      <DeleteButton
                        role="admin"
                        what={provider.name}
                        run={() =>
                          api.DELETE("/providers/{name}", {
                            ...named(provider.name),
                            headers: precondition(provider.etag),
                          })
                        }
                      >
                        Its stored key and prices are forgotten. Steps that need them fail.
                      </DeleteButton>
                    )}
                  </>
                ),
            },
          ]}
        />
      </Panel>
      <Prices providers={providers.data ?? []} />
    </>
  );
}

function EditProvider({ provider }: { provider?: Provider }) {
  return (
    <FormButton
      {...opener("a provider", provider?.name)}
      role="admin"
      initial={{
        name: provider?.name ?? "",
        ...(provider?.settings ?? { kind: "openai" as const }),
      }}
      etag={provider?.etag ?? null}
      submit={({ name, ...body }, headers) =>
        api.PUT("/providers/{name}", { ...named(name), headers, body })
      }
    >
      {!provider && (
        <TextField
          path="name"
          label="Name"
          description="Its models are called NAME/model."
          required
          data-autofocus
        />
      )}
      <HiddenField
        path="api_key"
        label="API key"
        kept={provider?.has_key}
        optional={!provider?.settings.api_key_env}
      />
      <Row>
        <TextField
          path="base_url"
          label="Address"
          // An address may hold a credential.
          secret
          placeholder={provider ? "Its usual one" : "http://127.0.0.1:8080/v1"}
          description={provider?.settings.base_url?.includes("***") && "*** keeps a hidden part."}
        />
        <ChoiceField
          path="kind"
          label="Speaks"
          fallback={provider?.name === "anthropic" ? "anthropic" : "openai"}
          choices={{ openai: "OpenAI’s API", anthropic: "Anthropic’s API" }}
        />
      </Row>
      <KeptToField />
    </FormButton>
  );
}
