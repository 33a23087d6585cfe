import { Text } from "@mantine/core";
import { api, named, precondition } from "@/api/client";
import { useGet, useList } from "@/api/hooks";
import type { Item } from "@/api/types";
import { ChoiceField, HiddenField, NumberField, Row, TextField } from "@/form/fields";
import { FormButton } from "@/form/Form";
import { opener } from "@/form/opener";
import { KeptToField } from "@/form/ProjectField";
import { useFilters } from "@/lib/useFilters";
import { DeleteButton } from "@/ui/buttons";
import { ListTable } from "@/ui/DataTable";
import { SearchFilter } from "@/ui/filters";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { Tag } from "@/ui/Status";
import { Message, Quiet, Titled } from "@/ui/text";
import { keptTo, SOURCES } from "./services";

type Provider = Item<"/providers">;
type Model = Item<"/models">;

const rate = new Intl.NumberFormat("en-US", {
  style: "currency",
  currency: "USD",
  maximumFractionDigits: 6,
});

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

function Prices({ providers }: { providers: Provider[] }) {
  const [{ search = "" }] = useFilters();
  const models = useGet("/models");
  const found = models.data?.items.filter(({ name }) =>
    name.toLowerCase().includes(search.toLowerCase()),
  );
  const changeable = providers.filter(({ source }) => source !== "file").map(({ name }) => name);
  return (
    <Panel
      title="Prices"
      about="US dollars for a million tokens. A model with no price cannot run under a cost cap."
      flush
      actions={
        <>
          <SearchFilter label="Search models" />
          {changeable.length > 0 && <EditPrice providers={changeable} />}
        </>
      }
    >
      <ListTable
        query={{ ...models, data: found }}
        rowKey={({ name }) => name}
        empty={<Empty title="No model matches" />}
        columns={[
          {
            title: "Model",
            kind: "main",
            cell: ({ name, built_in }) => (
              <>
                {name} {!built_in && <Tag>Your price</Tag>}
              </>
            ),
          },
          { title: "Input", cell: ({ price }) => <Rate dollars={price.input} of="input" /> },
          { title: "Output", cell: ({ price }) => <Rate dollars={price.output} of="output" /> },
          {
            title: "Actions",
            kind: "actions",
            cell: (model) =>
              changeable.some((name) => model.name.startsWith(`${name}/`)) && (
                <>
                  <EditPrice model={model} providers={changeable} />
                  {!model.built_in && <DeletePrice model={model} />}
                </>
              ),
          },
        ]}
      />
    </Panel>
  );
}

/** On a phone the table has no headings, so each rate says what it is for. */
function Rate({ dollars, of }: { dollars: number; of: string }) {
  return (
    <>
      {rate.format(dollars)}
      <Text span c="dimmed" hiddenFrom="sm">{` ${of}`}</Text>
    </>
  );
}

const priceOf = (model: string) => ({ params: { query: { model } } });

function DeletePrice({ model: { name, etag } }: { model: Model }) {
  return (
    <DeleteButton
      role="admin"
      what={`your price of ${name}`}
      run={() => api.DELETE("/prices", { ...priceOf(name), headers: precondition(etag) })}
    >
      The built-in price applies again. If there is none, the model cannot run under a cost cap.
    </DeleteButton>
  );
}

/** `providers` are the names of those that the API may change. */
function EditPrice({ model, providers }: { model?: Model; providers: string[] }) {
  // A new price starts empty, because zeros would make the model free under every cap.
  const initial = { provider: "", model: "", ...(model?.price as Model["price"]) };
  return (
    <FormButton
      {...opener("a price", model?.name)}
      role="admin"
      initial={initial}
      etag={model?.etag ?? null}
      submit={({ provider, model: typed, ...body }, headers) =>
        api.PUT("/prices", { ...priceOf(model?.name ?? `${provider}/${typed}`), headers, body })
      }
    >
      {!model && (
        <Row>
          <ChoiceField
            path="provider"
            label="Provider"
            choices={{ "": "Choose", ...Object.fromEntries(providers.map((name) => [name, name])) }}
            required
          />
          <TextField path="model" label="Model" required />
        </Row>
      )}
      <Row>
        <NumberField
          path="input"
          label="A million input tokens"
          leftSection="$"
          allowDecimal
          min={0}
          required
        />
        <NumberField
          path="output"
          label="A million output tokens"
          leftSection="$"
          allowDecimal
          min={0}
          required
        />
      </Row>
    </FormButton>
  );
}
