import { Group } from "@mantine/core";
import { ApiError } from "@/api/client";
import { useGet } from "@/api/hooks";
import type { RunDetail } from "@/api/types";
import { planLink, runLink, triggerLink, workflowLink } from "@/lib/links";
import { showMoment } from "@/lib/time";
import { describeCause, RunDate } from "@/parts/RunTable";
import { Facts, Panel } from "@/ui/layout";
import { Status } from "@/ui/Status";
import { TextLink } from "@/ui/text";
import { Duration, Time } from "@/ui/Time";

type Props = { run: RunDetail };

export function Summary({ run }: Props) {
  const { workflow, trigger, parent } = run;
  const children = [...new Set(run.executions.flatMap(({ child }) => child ?? []))];
  const { data, error } = useGet(
    "/workflows/{name}/triggers/{id}",
    { path: { name: workflow, id: trigger ?? "" } },
    { enabled: Boolean(trigger) },
  );
  const zone = data?.timezone;
  const isTriggerGone = error instanceof ApiError && error.status === 404;
  return (
    <Panel title="Summary">
      <Facts
        facts={{
          Workflow: (
            <>
              <TextLink to={workflowLink(workflow)}>{workflow}</TextLink>,{" "}
              {run.version ? `version ${run.version}` : "draft"}
            </>
          ),
          Trigger:
            trigger &&
            (isTriggerGone ? (
              `${trigger}, since removed`
            ) : (
              <TextLink to={triggerLink({ workflow, id: trigger })}>{trigger}</TextLink>
            )),
          Cause: !parent && describeCause(run),
          Parent: parent && (
            <TextLink to={runLink(parent.run)}>
              {parent.workflow} #{parent.run}
            </TextLink>
          ),
          Children: children.length > 0 && (
            <Group gap="0 8px">
              {children.map((id) => (
                <TextLink key={id} to={runLink(id)}>
                  #{id}
                </TextLink>
              ))}
            </Group>
          ),
          "Rerun of": run.rerun_of && (
            <TextLink to={runLink(run.rerun_of)}>#{run.rerun_of}</TextLink>
          ),
          Reruns:
            run.reruns.length > 0 &&
            run.reruns.map(({ id, status }) => (
              <div key={id}>
                <TextLink to={runLink(id)}>#{id}</TextLink> <Status status={status} />
              </div>
            )),
          "For the date": (
            <TextLink to={planLink({ date: run.date, workflow })}>
              <RunDate date={run.date} />
            </TextLink>
          ),
          Due: <Time at={run.scheduled_for} zone={zone} />,
          "Stands for": run.stands_for?.map(showMoment).join("; "),
          "Waits until": run.waits_until && <Time at={run.waits_until} zone={zone} />,
          Started: run.started_at && <Time at={run.started_at} zone={zone} />,
          Duration: run.started_at && <Duration from={run.started_at} until={run.ended_at} />,
          Attempts: run.attempts,
          Model: run.model,
        }}
      />
    </Panel>
  );
}
