import { api, named } from "@/api/client";
import { get, useGet, useList } from "@/api/hooks";
import type { Item } from "@/api/types";
import { ChoiceField, HiddenField, NumberField, Row, TextField } from "@/form/fields";
import { FormButton } from "@/form/Form";
import { useFilters } from "@/lib/useFilters";
import { DeleteButton } from "@/ui/buttons";
import { ListTable } from "@/ui/DataTable";
import { SearchFilter } from "@/ui/filters";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { Tag } from "@/ui/Status";
import { Message, Quiet, Titled } from "@/ui/text";
import { opener, refuseTaken } from "./shared";

type Provider = Item<"/providers">;
type Model = Item<"/models">;

const rate = new Intl.NumberFormat("en-US", {
  style: "currency",
  currency: "USD",
  maximumFractionDigits: 6,
});
const SOURCES = { built_in: "Built in", file: "In the configuration file", api: "" };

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
                  {[settings.base_url, SOURCES[source]].filter(Boolean).join(" · ")}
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
                        run={() => api.DELETE("/providers/{name}", named(provider.name))}
                      >
                        Its key and prices are forgotten, and steps that call its models fail.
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
      submit={async ({ name, ...body }) => {
        if (!provider) refuseTaken(await get("/providers"), (other) => other.name === name);
        return api.PUT("/providers/{name}", { ...named(name), body });
      }}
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
      <HiddenField path="api_key" label="API key" kept={provider?.has_key} />
      <Row>
        <TextField
          path="base_url"
          label="Address"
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
    </FormButton>
  );
}

function Prices({ providers }: { providers: Provider[] }) {
  const [{ search = "" }] = useFilters();
  const models = useGet("/models");
  const found = models.data?.items.filter(({ name }) =>
    name.toLowerCase().includes(search.toLowerCase()),
  );
  // The server saves a provider only once it has a key, and its prices with it.
  const changeable = providers.filter(({ source, problem }) => source !== "file" && !problem);
  return (
    <Panel
      title="Prices"
      about="US dollars for a million tokens. A model with no price cannot run under a cost cap."
      flush
      actions={
        <>
          <SearchFilter label="Search models" />
          <EditPrice providers={changeable} />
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
          { title: "Input", cell: ({ price }) => rate.format(price.input) },
          { title: "Output", cell: ({ price }) => rate.format(price.output) },
          {
            title: "Actions",
            kind: "actions",
            cell: (model) => <EditPrice model={model} providers={changeable} />,
          },
        ]}
      />
    </Panel>
  );
}

/** A price is one of its provider's settings. */
function EditPrice({ model, providers }: { model?: Model; providers: Provider[] }) {
  const [owner = providers[0]?.name, ...rest] = model?.name.split("/") ?? [];
  if (!providers.some(({ name }) => name === owner)) return null;
  // A new price starts empty, because zeros would make the model free under every cap.
  const initial = { provider: owner!, model: rest.join("/"), ...(model?.price as Model["price"]) };
  const submit = ({ provider, model, ...price }: typeof initial) => {
    const { settings } = providers.find(({ name }) => name === provider)!;
    return api.PUT("/providers/{name}", {
      ...named(provider),
      body: { ...settings, prices: { ...settings.prices, [model]: price } },
    });
  };
  return (
    <FormButton {...opener("a price", model?.name)} role="admin" initial={initial} submit={submit}>
      {!model && (
        <Row>
          <ChoiceField
            path="provider"
            label="Provider"
            choices={Object.fromEntries(providers.map(({ name }) => [name, name]))}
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
