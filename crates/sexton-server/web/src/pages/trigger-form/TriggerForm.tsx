import { Fieldset, Stack, Tabs, Text } from "@mantine/core";
import { IconAlertCircle, IconCode, IconCopy } from "@tabler/icons-react";
import { navigate } from "@/lib/base";
import { answer, api } from "@/api/client";
import { useGet, usePreview } from "@/api/hooks";
import { useCan } from "@/api/session";
import type { Schemas, Settings, WorkflowDetail } from "@/api/types";
import { Form, FormButtons, useForm, useFormContext } from "@/form/Form";
import { initialInputs } from "@/form/InputFields";
import { newTriggerLink, triggerLink, workflowLink } from "@/lib/links";
import { useFilters } from "@/lib/useFilters";
import { KINDS, type Kind } from "@/parts/triggerKinds";
import { GoButton } from "@/ui/buttons";
import { Columns, Notice, Page, Panel } from "@/ui/layout";
import { Loaded } from "@/ui/states";
import { TextLink } from "@/ui/text";
import classes from "./trigger-form.module.css";
import { FirstTab } from "./FirstTab";
import { POLICY_TABS } from "./policyTabs";
import { Preview } from "./Preview";
import { previewTrigger } from "./previewTrigger";

interface Props {
  workflow: WorkflowDetail;
  kind: Kind;
  initial: Settings;
  /** The trigger that is being edited. */
  saved?: Schemas["TriggerDetail"];
  /** The id of the trigger that a new one is copied from. */
  copy?: string;
}

export function TriggerForm(props: Props) {
  const {
    workflow: { name, inputs },
    kind,
    initial,
    saved,
    copy = "",
  } = props;
  const { noun } = KINDS[kind];
  const editable = useCan("editor") && saved?.attached !== false;
  // A required yes/no that nobody has touched shows "off", so it is sent as `false`.
  const toBody = (values: Settings) => ({
    ...values,
    inputs: { ...initialInputs(inputs), ...(values.inputs as Settings | undefined) },
  });
  const keepAs = saved ? `trigger/${name}/${saved.id}` : `new-${kind}/${name}/${copy}`;
  const form = useForm({
    initial,
    etag: saved?.etag,
    keepAs: editable ? keepAs : undefined,
    submit: (values, headers) =>
      answer(
        saved
          ? api.PUT("/workflows/{name}/triggers/{id}", {
              params: { path: { name, id: saved.id } },
              headers,
              body: toBody(values),
            })
          : api.POST("/workflows/{name}/triggers", {
              params: { path: { name }, query: { kind } },
              body: toBody(values),
            }),
      ),
    done: `Saved the ${noun}`,
    then: (trigger) => navigate(triggerLink(trigger)),
  });
  const preview = usePreview(
    "/preview/trigger",
    {
      params: { query: { workflow: name, kind, id: saved?.id, limit: 5 } },
      body: toBody(form.values),
    },
    previewTrigger,
  );
  const title = `${saved ? (editable ? "Edit" : "View") : "New"} ${noun}`;
  return (
    <Page
      title={title}
      about={
        <>
          Starts <TextLink to={workflowLink(name)}>{name}</TextLink>
          {editable && ". It is attached to the workflow, and leaves its YAML as it is"}.
        </>
      }
    >
      {saved?.attached === false && <Declared {...props} id={saved.id} />}
      <Form form={form} checked={preview.behind ? [] : preview.query.data?.errors}>
        <Columns
          width="27rem"
          aside={<Preview {...preview} noun={kind === "monitor" ? "probe" : "run"} />}
        >
          <Panel>
            <Sections {...props} editable={editable} />
            {editable && (
              <Stack gap="xs" className={classes.buttons}>
                <Text className={classes.summary} aria-hidden>
                  {preview.query.data?.description}
                </Text>
                <FormButtons
                  label={`Save ${noun}`}
                  onCancel={() =>
                    navigate(saved ? triggerLink(saved) : workflowLink(name, "automations"))
                  }
                />
              </Stack>
            )}
          </Panel>
        </Columns>
      </Form>
    </Page>
  );
}

function Declared({ workflow: { name, file }, kind, id }: Props & { id: string }) {
  const { noun } = KINDS[kind];
  return (
    <Notice
      tone="live"
      actions={
        <>
          <GoButton
            role="viewer"
            look="small"
            icon={IconCode}
            label="Open its YAML"
            to={workflowLink(name, "editor")}
          />
          <GoButton
            look="small"
            icon={IconCopy}
            label={`Copy as an attached ${noun}`}
            to={newTriggerLink({ workflow: name, kind, copy: id })}
          />
        </>
      }
    >
      This {noun} is declared in {file ? `the file ${file}` : "the workflow’s YAML"}, and is changed
      there. A copy runs beside it until you pause or remove this one.
    </Notice>
  );
}

function Sections({ editable, ...props }: Props & { editable: boolean }) {
  const [{ tab = "" }, set] = useFilters();
  const { problems } = useFormContext();
  const options = useGet("/trigger-options", { query: { kind: props.kind } });
  const tabOf = (path: string) =>
    POLICY_TABS.find(({ keys }) => keys.some((key) => path.startsWith(`policy.${key}`)))?.title ??
    KINDS[props.kind].tab;
  const tabs = [{ title: KINDS[props.kind].tab, Fields: FirstTab }, ...POLICY_TABS];
  const current = tabs.find(({ title }) => title.toLowerCase() === tab) ?? tabs[0]!;
  return (
    <Tabs
      value={current.title}
      onChange={(title) => set({ tab: title?.toLowerCase() })}
      keepMounted={false}
    >
      <Tabs.List mt={-8}>
        {tabs.map(({ title }) => (
          <Tabs.Tab
            key={title}
            value={title}
            px={{ base: 6, sm: "md" }}
            fz={{ base: "xs", sm: "sm" }}
            rightSection={
              problems.some(({ path }) => tabOf(path) === title) && (
                <IconAlertCircle
                  size={14}
                  color="var(--bad-text)"
                  role="img"
                  aria-label="has an error"
                />
              )
            }
          >
            {title}
          </Tabs.Tab>
        ))}
      </Tabs.List>
      {tabs.map(({ title, Fields }) => (
        <Tabs.Panel key={title} value={title} pt="md">
          <Fieldset variant="unstyled" disabled={!editable} miw={0}>
            <Stack>
              <Loaded query={options}>
                {(options) => <Fields {...props} options={options} />}
              </Loaded>
            </Stack>
          </Fieldset>
        </Tabs.Panel>
      ))}
    </Tabs>
  );
}
