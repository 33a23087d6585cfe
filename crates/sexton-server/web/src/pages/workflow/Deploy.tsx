import { Stack, Text } from "@mantine/core";
import { IconRocket } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { answer, api, named } from "@/api/client";
import type { Schemas } from "@/api/types";
import { useAction } from "@/api/useAction";
import { showDate } from "@/lib/time";
import { Slots } from "@/parts/Slots";
import { ConfirmButton, ConfirmButtons, Control, type ControlProps } from "@/ui/buttons";
import { Dialog } from "@/ui/Dialog";
import { Notice } from "@/ui/layout";
import { Loaded } from "@/ui/states";
import { Message, Quiet } from "@/ui/text";
import { Time } from "@/ui/Time";
import { DiscardEdit, SaveDraft } from "./SaveDraft";
import { ChangedFiles, FramedDiff, useChangedFiles, useVersionText } from "./texts";
import { useEdit } from "./edit";
import type { Props } from "./Workflow";

interface DeployProps extends Props {
  /** An earlier version to make main again. By default, the draft is deployed. */
  version?: number;
}

export function Deploy({ workflow, version, ...control }: DeployProps & ControlProps) {
  const [open, setOpen] = useState(false);
  const [edit] = useEdit();
  const close = () => setOpen(false);
  const isOffered = version ? version !== workflow.version : workflow.draft_differs || edit;
  return (
    <>
      {isOffered && <Control icon={IconRocket} {...control} onClick={() => setOpen(true)} />}
      {open &&
        (edit && !version ? (
          <Unsaved workflow={workflow} onClose={close} />
        ) : (
          <Review workflow={workflow} version={version} label={control.label} onClose={close} />
        ))}
    </>
  );
}

/** Only a saved draft can be deployed, so an unsaved edit must first be saved or discarded. */
function Unsaved({ workflow, onClose }: Props & { onClose: () => void }) {
  const [edit] = useEdit();
  const overtaken = edit!.revision !== workflow.revision;
  return (
    <Dialog size="xl" title="Your edit is not saved" onClose={onClose}>
      <Stack gap="sm">
        <Text>Save or discard it first. You will then see what the deploy changes.</Text>
        {overtaken && (
          <Notice tone="warn">
            Since you began this edit, {workflow.saved_by} has saved revision {workflow.revision}.
          </Notice>
        )}
        <FramedDiff before={workflow.source} after={edit!.text} />
      </Stack>
      <ConfirmButtons onClose={onClose}>
        <DiscardEdit />
        <SaveDraft
          key={workflow.revision}
          workflow={workflow}
          label={overtaken ? "Save mine over it" : "Save draft"}
          look="primary"
        />
      </ConfirmButtons>
    </Dialog>
  );
}

const LISTED = 6;

/** Shows a deploy, and deploys exactly that: the workflow as it was when the dialog opened. */
function Review({
  workflow: live,
  version,
  label,
  onClose,
}: DeployProps & { label: string; onClose: () => void }) {
  const [seen, setSeen] = useState(live);
  const { name, revision, version: main } = seen;
  const [before, after] = [useVersionText(seen, main), useVersionText(seen, version ?? "draft")];
  const files = useChangedFiles(seen, main, version);
  const preview = useQuery({
    queryKey: ["deploy-preview", name, version, revision, main],
    queryFn: () =>
      answer(
        api.POST("/workflows/{name}/deploy-preview", {
          params: { path: { name }, query: { version, limit: LISTED } },
        }),
      ),
    gcTime: 0,
  });
  const deploy = useAction(
    () => {
      const body = version ? { version } : { revision };
      return answer(api.POST("/workflows/{name}/deploy", { ...named(name), body }));
    },
    { done: ({ version }) => `Version ${version} is main`, then: onClose },
  );
  const news =
    !version && live.revision !== revision
      ? `${live.saved_by} has saved revision ${live.revision}`
      : live.version !== main && "the main version has changed";
  const isShown = [before, after, files, preview].every(({ data }) => data !== undefined);
  const title = version ? `Make version ${version} main` : `Deploy revision ${revision} of ${name}`;
  return (
    <Dialog size="xl" title={title} onClose={onClose}>
      <Stack gap="sm">
        {news && !deploy.isPending && (
          <Notice
            tone="warn"
            actions={<Control label="Review again" look="small" onClick={() => setSeen(live)} />}
          >
            Since you opened this, {news}.
          </Notice>
        )}
        <Text c="dimmed">
          {!version && (
            <>
              Saved by {seen.saved_by}, <Time at={seen.saved_at} />.{" "}
            </>
          )}
          {main ? `It replaces version ${main}:` : "Nothing is deployed now."}
        </Text>
        <Loaded query={before}>
          {(before) => (
            <Loaded query={after}>
              {(after) => <FramedDiff before={before || after} after={after} />}
            </Loaded>
          )}
        </Loaded>
        <ChangedFiles query={files} />
        <Loaded query={preview}>{(preview) => <Effects {...preview} />}</Loaded>
      </Stack>
      <ConfirmButtons onClose={onClose}>
        <ConfirmButton
          disabled={!isShown || Boolean(news)}
          loading={deploy.isPending}
          onClick={() => deploy.mutate()}
        >
          {label}
        </ConfirmButton>
      </ConfirmButtons>
    </Dialog>
  );
}

const TONES = {
  removed: "warn",
  stopped: "bad",
  reactivated: "live",
  stays_paused: "held",
} as const;

function Effects({ triggers, has_schedules, slots, until }: Schemas["DeployPreview"]) {
  return (
    <>
      {triggers.map(({ id, effect, message }) => (
        <Notice key={id} tone={TONES[effect]}>
          <Message>{message}</Message>
        </Notice>
      ))}
      {slots.length > 0 ? (
        <>
          <Text>These upcoming runs change:</Text>
          <Slots label="Upcoming runs that change" slots={slots} />
          {slots.length === LISTED && <Quiet>More may follow, from {showDate(until)}.</Quiet>}
        </>
      ) : (
        has_schedules && <Text>No schedule’s times change before {showDate(until)}.</Text>
      )}
    </>
  );
}
