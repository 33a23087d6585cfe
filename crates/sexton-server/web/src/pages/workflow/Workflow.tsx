import { IconBolt } from "@tabler/icons-react";
import { useParams } from "wouter";
import { navigate } from "@/lib/base";
import { answer, api, named } from "@/api/client";
import { useGet } from "@/api/hooks";
import type { WorkflowDetail } from "@/api/types";
import { TextField } from "@/form/fields";
import { FormButton } from "@/form/Form";
import { initialInputs, InputFields } from "@/form/InputFields";
import { runLink, workflowLink } from "@/lib/links";
import { RunList } from "@/pages/runs/RunList";
import { CancelBooked, ProjectPause, WorkflowPause } from "@/parts/holds";
import { describeBooking, describePause } from "@/parts/pauses";
import { WorkflowTags } from "@/parts/WorkflowTags";
import { deferred } from "@/ui/deferred";
import { LinkTabs, Notice, Page } from "@/ui/layout";
import { Loaded } from "@/ui/states";
import { Quiet } from "@/ui/text";
import { Time } from "@/ui/Time";
import { Automations } from "./Automations";
import { Deploy } from "./Deploy";
import { EditProvider } from "./edit";
import { Editor } from "./Editor";
import { General } from "./General";
import { State } from "./State";
import { Versions } from "./Versions";

export type Props = { workflow: WorkflowDetail };

const TABS = {
  general: { title: "General", Tab: General },
  automations: { title: "Automations", Tab: Automations },
  runs: { title: "Runs", Tab: ({ workflow }: Props) => <RunList of={workflow.name} /> },
  durations: { title: "Durations", Tab: deferred<Props>(() => import("./Durations")) },
  state: { title: "State", Tab: State },
  editor: { title: "Editor", Tab: Editor },
  versions: { title: "Versions", Tab: Versions },
};

export default function Workflow() {
  const { name, tab = "" } = useParams<{ name: string; tab?: string }>();
  const current = Object.hasOwn(TABS, tab) ? (tab as keyof typeof TABS) : "general";
  const { Tab } = TABS[current];
  return (
    <Loaded query={useGet("/workflows/{name}", named(name).params)}>
      {(workflow) => (
        <EditProvider key={name} workflow={workflow}>
          <Page
            title={workflow.name}
            about={workflow.description}
            badges={<WorkflowTags workflow={workflow} />}
            actions={
              <>
                <Submit workflow={workflow} />
                <WorkflowPause name={name} paused={Boolean(workflow.pause)} />
                <Deploy workflow={workflow} label="Deploy" look="primary" />
              </>
            }
          >
            <MissingFile workflow={workflow} />
            {workflow.pause && <Notice tone="held">{describePause(workflow.pause)}</Notice>}
            {workflow.project_pause && (
              <Notice
                tone="held"
                actions={
                  workflow.project_pause.scope === "project" && (
                    <ProjectPause name={workflow.project} paused look="small" />
                  )
                }
              >
                Its {workflow.project_pause.scope} is paused.{" "}
                {describePause(workflow.project_pause)}
              </Notice>
            )}
            {workflow.booked_pauses.map((booked) => (
              <Notice
                key={booked.scope + booked.since}
                tone="held"
                actions={
                  <CancelBooked
                    booked={booked}
                    name={booked.scope === "project" ? workflow.project : name}
                  />
                }
              >
                A pause of the {booked.scope} is booked {describeBooking(booked)}
              </Notice>
            ))}
            <LinkTabs
              label="Workflow"
              tabs={TABS}
              current={current}
              link={(tab) => workflowLink(name, tab)}
            />
            <Tab workflow={workflow} />
          </Page>
        </EditProvider>
      )}
    </Loaded>
  );
}

function MissingFile({ workflow: { missing_file } }: Props) {
  if (!missing_file) return null;
  return (
    <Notice tone="bad">
      Its file has been missing since <Time at={missing_file.since} />, so it starts no runs.{" "}
      {missing_file.until ? (
        <>
          Unless the file is back by <Time at={missing_file.until} />, it is undeployed.
        </>
      ) : (
        "The whole watched folder is empty or missing, so it waits for the file to come back."
      )}
    </Notice>
  );
}

function Submit({ workflow: { name, inputs, version } }: Props) {
  return (
    <FormButton
      label="Start a run"
      role="operator"
      icon={IconBolt}
      title={`Run ${name}`}
      submitLabel="Start"
      initial={{ inputs: initialInputs(inputs) }}
      keepAs={`run/${name}`}
      submit={(body) => answer(api.POST("/workflows/{name}/runs", { ...named(name), body }))}
      then={({ id }) => navigate(runLink(id))}
    >
      <Quiet>It runs {version ? `version ${version}` : "the draft"}.</Quiet>
      <InputFields schemas={inputs} />
      <TextField
        path="date"
        type="date"
        max="9999-12-31"
        label="For the date"
        description="If it is empty, the run is for today, or for what the workflow’s date gives."
      />
    </FormButton>
  );
}
