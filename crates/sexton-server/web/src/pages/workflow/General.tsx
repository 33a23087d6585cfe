import { Group } from "@mantine/core";
import { IconDownload, IconGitFork } from "@tabler/icons-react";
import { navigate } from "@/lib/base";
import { answer, api, named } from "@/api/client";
import { useCan } from "@/api/session";
import { TextField } from "@/form/fields";
import { FormButton } from "@/form/Form";
import { download } from "@/lib/download";
import { planLink, withQuery, workflowLink } from "@/lib/links";
import { SettingFacts } from "@/parts/SettingFacts";
import { StepGraph } from "@/parts/StepGraph";
import { describeStopped } from "@/parts/triggerControls";
import { ActionButton, DeleteButton } from "@/ui/buttons";
import { Columns, Facts, Panel } from "@/ui/layout";
import { Quiet, TextLink } from "@/ui/text";
import { RunWindow } from "./window/RunWindow";
import type { Props } from "./Workflow";

export function General({ workflow }: Props) {
  const { name, project, file, timezone, model, inputs, policy, why_undeletable } = workflow;
  const canEdit = useCan("editor");
  const aside = (
    <>
      <Panel title="About">
        <Facts
          facts={{
            Project: <TextLink to={withQuery("/workflows", { project })}>{project}</TextLink>,
            "Defined in": file ?? "The editor, or the API",
            "Time zone": timezone,
            Model: model,
            Inputs: Object.keys(inputs).join(", "),
            Schedules: (
              <TextLink to={withQuery("/timeline", { workflow: name })}>On the timeline</TextLink>
            ),
            Runs: <TextLink to={planLink({ workflow: name })}>On the plan</TextLink>,
          }}
        />
        <Group gap="xs">
          <ActionButton
            role="viewer"
            label="Export"
            icon={IconDownload}
            look="small"
            run={() =>
              answer(api.GET("/workflows/{name}/export", { ...named(name), parseAs: "text" }))
            }
            then={(text) => download(`${name}.yaml`, [text])}
          />
          <FormButton
            label="Fork"
            icon={IconGitFork}
            look="small"
            title={`Fork ${name}`}
            submitLabel="Fork"
            initial={{ name: `${name}-copy` }}
            submit={(body) => answer(api.POST("/workflows/{name}/fork", { ...named(name), body }))}
            then={(fork) => navigate(workflowLink(fork.name))}
          >
            <TextField
              path="name"
              label="New name"
              description="The copy has the draft and the run window, and is not deployed."
              required
              data-autofocus
            />
          </FormButton>
          {!why_undeletable && (
            <DeleteButton
              what={name}
              look="small"
              run={() => api.DELETE("/workflows/{name}", named(name))}
              then={() => navigate("/workflows")}
            >
              Its versions, automations and runs are deleted too. {describeStopped(workflow)}
              {file && " It comes back if its file changes."}
            </DeleteButton>
          )}
        </Group>
        {why_undeletable && canEdit && (
          <Quiet block>To delete it, first delete its file, or undeploy it.</Quiet>
        )}
      </Panel>
      {Object.keys(policy).length > 0 && (
        <Panel title="Policy">
          <SettingFacts settings={policy} />
        </Panel>
      )}
    </>
  );
  return (
    <Columns aside={aside}>
      <Panel title="Steps" flush>
        <StepGraph steps={workflow.steps} />
      </Panel>
      <RunWindow workflow={workflow} />
    </Columns>
  );
}
