import { Text } from "@mantine/core";
import { api, precondition } from "@/api/client";
import { useGet } from "@/api/hooks";
import type { Item } from "@/api/types";
import { ChoiceField, NumberField, Row, TextField } from "@/form/fields";
import { FormButton } from "@/form/Form";
import { opener } from "@/form/opener";
import { useFilters } from "@/lib/useFilters";
import { DeleteButton } from "@/ui/buttons";
import { ListTable } from "@/ui/DataTable";
import { SearchFilter } from "@/ui/filters";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { Tag } from "@/ui/Status";

type Provider = Item<"/providers">;
type Model = Item<"/models">;

const rate = new Intl.NumberFormat("en-US", {
  style: "currency",
  currency: "USD",
  maximumFractionDigits: 6,
});

export function Prices({ providers }: { providers: Provider[] }) {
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
