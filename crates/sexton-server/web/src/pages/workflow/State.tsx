import { answer, api, fieldError, named, precondition } from "@/api/client";
import { useList } from "@/api/hooks";
import { parseJson } from "@/api/json";
import type { Item } from "@/api/types";
import { ChoiceField, LongTextField, TextField } from "@/form/fields";
import { FormButton } from "@/form/Form";
import { opener } from "@/form/opener";
import { runLink } from "@/lib/links";
import { RunDate } from "@/parts/RunTable";
import { ShortValue } from "@/parts/ShortValue";
import { DeleteButton } from "@/ui/buttons";
import { ListTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { TextLink, Titled } from "@/ui/text";
import { Time } from "@/ui/Time";
import type { Props } from "./Workflow";

type Saved = Item<"/workflows/{name}/state">;

const place = (name: string, key: string) => ({ params: { path: { name, key } } });

export function State({ workflow: { name: workflow } }: Props) {
  return (
    <Panel
      title="Saved state"
      about="Steps store it with save, and read it as {{ state.NAME }}."
      flush
      actions={<EditValue workflow={workflow} />}
    >
      <ListTable
        query={useList("/workflows/{name}/state", named(workflow).params)}
        rowKey={({ name }) => name}
        empty={<Empty title="Nothing is saved" />}
        columns={[
          { title: "Name", kind: "main", cell: ({ name }) => <Titled title={name} /> },
          // As JSON, so that the text "7" and the number 7 look different.
          { title: "Value", cell: ({ value }) => <ShortValue text={JSON.stringify(value)} /> },
          { title: "For", kind: "minor", cell: ({ date }) => date && <RunDate date={date} /> },
          {
            title: "Saved",
            cell: ({ saved_at, saved_by, run }) => (
              <>
                <Time at={saved_at} /> by{" "}
                {run ? <TextLink to={runLink(run)}>run #{run}</TextLink> : saved_by}
              </>
            ),
          },
          {
            title: "Actions",
            kind: "actions",
            cell: (saved) => (
              <>
                <EditValue workflow={workflow} saved={saved} />
                <DeleteButton
                  what={saved.name}
                  run={() =>
                    api.DELETE("/workflows/{name}/state/{key}", {
                      ...place(workflow, saved.name),
                      headers: precondition(saved.etag),
                    })
                  }
                >
                  The next run starts without it, and a run of any date may save it again.
                </DeleteButton>
              </>
            ),
          },
        ]}
      />
    </Panel>
  );
}

function readJson(text: string) {
  try {
    return parseJson(text);
  } catch {
    throw fieldError("value", "This is not JSON. To keep it as it is, choose the type Text.");
  }
}

function EditValue({ workflow, saved }: { workflow: string; saved?: Saved }) {
  const { name = "", value = "" } = saved ?? {};
  const isText = typeof value === "string";
  return (
    <FormButton
      {...opener("a value", name)}
      keepAs={`state/${workflow}/${name}`}
      initial={{
        key: name,
        type: isText ? "text" : "json",
        value: isText ? value : JSON.stringify(value, null, 2),
      }}
      etag={saved?.etag ?? null}
      submit={({ key, type, value = "" }, headers) =>
        answer(
          api.PUT("/workflows/{name}/state/{key}", {
            ...place(workflow, key),
            headers,
            body: { value: type === "json" ? readJson(value) : value },
          }),
        )
      }
    >
      {!saved && <TextField path="key" label="Name" required data-autofocus />}
      <ChoiceField
        path="type"
        label="Type"
        choices={{ text: "Text", json: "JSON: a number, a list, true or false, and so on" }}
      />
      <LongTextField path="value" label="Value" />
    </FormButton>
  );
}
