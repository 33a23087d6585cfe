import { Stack, Text } from "@mantine/core";
import { useState } from "react";
import { answer, api, precondition, queries, yaml } from "@/api/client";
import type { WorkflowDetail } from "@/api/types";
import { useAction } from "@/api/useAction";
import { count } from "@/lib/format";
import {
  ActionButton,
  ConfirmButton,
  ConfirmButtons,
  Control,
  type ControlProps,
} from "@/ui/buttons";
import { Dialog } from "@/ui/Dialog";
import { Notice } from "@/ui/layout";
import { FramedDiff } from "./texts";
import { useEdit, type Edit } from "./edit";
import type { Props } from "./Workflow";

interface Save {
  /** The workflow as the page showed it. The server refuses the save if it has changed since. */
  seen: WorkflowDetail;
  edit: Edit;
  /** The run window that the edited text states. */
  window: Edit["window"];
  /** The project that the edited text would move the workflow to. */
  movesTo?: string;
}

const differ = (a: Edit["window"], b: Edit["window"]) =>
  JSON.stringify(a ?? null) !== JSON.stringify(b ?? null);

/**
 * Saves the unsaved edit. The run window applies at once, so an edit that changes it is confirmed
 * first. Any other edit leaves the live window alone, even if somebody has changed it meanwhile.
 */
export function SaveDraft({ workflow, ...control }: Props & ControlProps) {
  const [edit, setEdit] = useEdit();
  const [asked, setAsked] = useState<Save>();
  const close = () => setAsked(undefined);

  const save = useAction(
    async ({ seen: { name, etag }, edit, window, movesTo }: Save) => {
      const run_window = differ(window, edit.window) ? "replace" : "keep";
      const { revision } = await answer(
        api.PUT("/workflows/{name}", {
          params: { path: { name }, query: { run_window, move: Boolean(movesTo) } },
          ...yaml(edit.text, precondition(etag)),
        }),
      ).finally(() => queries.invalidateQueries({ queryKey: ["/workflows/{name}"] }));
      setEdit((typed) =>
        typed?.text === edit.text
          ? { ...typed, savedAs: revision }
          : typed && { ...typed, revision, window },
      );
      return run_window;
    },
    {
      done: (window) => `Saved the draft${window === "keep" ? "" : ", and changed the run window"}`,
    },
  );

  const check = useAction(async (edit: Edit) => {
    const { errors, run_window, project } = await answer(
      api.POST("/preview/workflow", {
        params: { query: { name: workflow.name } },
        ...yaml(edit.text),
      }),
    );
    // A text with errors is sent all the same, so that the refusal names them.
    const window = errors.length ? edit.window : run_window;
    const changesWindow = differ(window, edit.window) && differ(window, workflow.run_window);
    const movesTo = project && project !== workflow.project ? project : undefined;
    const change = { seen: workflow, edit, window, movesTo };
    (changesWindow || movesTo ? setAsked : save.mutate)(change);
  });

  return (
    <>
      <Control
        {...control}
        data-acts
        disabled={control.disabled === true || !edit}
        loading={check.isPending || save.isPending}
        onClick={() => check.mutate(edit!)}
      />
      {asked && (
        <Dialog
          size="xl"
          onClose={close}
          title={
            asked.movesTo
              ? `Move it to the project ${asked.movesTo}?`
              : `${asked.window ? "Change" : "Remove"} the live run window?`
          }
        >
          <Stack gap="sm">
            {asked.movesTo && (
              <Text>
                It leaves {workflow.project}{" "}
                {workflow.version ? "when this draft is deployed" : "at once"}, with its history. It
                then reads the secrets of {asked.movesTo}.
              </Text>
            )}
            {differ(asked.window, asked.edit.window) && <WindowChange {...asked} />}
          </Stack>
          <ConfirmButtons onClose={close}>
            <ConfirmButton
              loading={save.isPending}
              onClick={() => save.mutate(asked, { onSettled: close })}
            >
              Save and {asked.movesTo ? "move" : asked.window ? "change" : "remove"} it
            </ConfirmButton>
          </ConfirmButtons>
        </Dialog>
      )}
    </>
  );
}

function WindowChange({ seen, edit, window }: Save) {
  return (
    <>
      <Text>
        The run window is not part of a version, so this applies at once, with no deploy.
        {!window && " Runs may then start at any time."}
        {seen.held_runs > 0 && ` ${count(seen.held_runs, "held run")} may start now.`}
      </Text>
      {differ(seen.run_window, edit.window) && (
        <Notice tone="warn">
          Somebody has changed the run window since you began this edit. Saving undoes their change.
        </Notice>
      )}
      <FramedDiff before={seen.source} after={edit.text} />
    </>
  );
}

export function DiscardEdit({ look }: Pick<ControlProps, "look">) {
  const [, setEdit] = useEdit();
  return (
    <ActionButton
      label="Discard"
      look={look}
      run={() => Promise.resolve(setEdit(null))}
      confirm={{
        question: "Discard your edit?",
        body: "The saved draft comes back.",
        danger: true,
      }}
    />
  );
}
