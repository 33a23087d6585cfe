import { can, Me } from "@/api/session";
import { use } from "react";
import { navigate } from "@/lib/base";
import { api, ApiError, fieldError, named, precondition, yaml } from "@/api/client";
import { Source } from "@/editor/Source";
import { Row, TextField } from "@/form/fields";
import { Form, OtherErrors, useForm } from "@/form/Form";
import { workflowLink } from "@/lib/links";
import { viewerZone } from "@/lib/time";
import { Control } from "@/ui/buttons";
import { ImportButton } from "@/ui/ImportButton";
import { Page } from "@/ui/layout";

const STARTER = `description: Says hello.
timezone: ${viewerZone}

steps:
  - id: hello
    run: echo "Hello from run $SEXTON_RUN_ID"
`;

async function create({ name, text }: { name: string; text: string }) {
  try {
    await api.PUT("/workflows/{name}", { ...named(name), ...yaml(text, precondition(null)) });
    return name;
  } catch (error) {
    const taken = error instanceof ApiError && [409, 412].includes(error.status);
    throw taken ? fieldError("name", "There is a workflow of that name already.") : error;
  }
}

export default function NewWorkflow() {
  const me = use(Me)!;
  const own = Object.keys(me.grants).find((project) => can(me, "editor", project));
  const project = own && !can(me, "editor", "default") ? `project: ${JSON.stringify(own)}\n` : "";
  const form = useForm({
    initial: { name: "my-workflow", text: project + STARTER },
    keepAs: "new-workflow",
    submit: create,
    then: (name) => navigate(workflowLink(name, "automations")),
  });
  const imported = (text: string, stem: string) => {
    form.set("text", text);
    form.set("name", stem);
  };
  return (
    <Page
      title="New workflow"
      about="It starts as a draft, which you can run and schedule at once."
    >
      <Form form={form}>
        <Row>
          <TextField path="name" label="Name" required />
        </Row>
        <OtherErrors />
      </Form>
      <Source
        name={form.values.name}
        text={form.values.text}
        onChange={(text) => form.set("text", text)}
        actions={
          <>
            <ImportButton onText={imported} />
            <Control
              label="Create"
              look="primary"
              disabled={!form.values.name}
              loading={form.saving}
              onClick={form.save}
            />
          </>
        }
      />
    </Page>
  );
}
