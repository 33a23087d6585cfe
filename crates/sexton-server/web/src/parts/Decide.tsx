import { Button, Group } from "@mantine/core";
import { IconCheck, IconMessage, IconX } from "@tabler/icons-react";
import { Fragment, useState } from "react";
import { api, byId } from "@/api/client";
import type { Schemas } from "@/api/types";
import { TextField } from "@/form/fields";
import { Form, OtherErrors, useForm } from "@/form/Form";
import { initialInputs, InputFields } from "@/form/InputFields";
import { ActionButton, Control } from "@/ui/buttons";
import { Dialog } from "@/ui/Dialog";
import { Request, requestKey, type RequestProps } from "./Request";

type Filled = Pick<Schemas["ApprovalRequest"], "comment" | "inputs">;

const DONE = { approve: "Approved", reject: "Rejected" };

/** An answer names its request, so the server refuses it if the run has gone on to another. */
function answering({ run, request }: RequestProps, verb: keyof typeof DONE, filled?: Filled) {
  const { step, item, execution } = request;
  const body = { ...filled, step, item, execution };
  return {
    run: () => api.POST(`/runs/{id}/${verb}`, { ...byId(run.id), body }),
    done: `${DONE[verb]} ${step ? `${step} of ` : ""}run ${run.id}`,
  };
}

/** The answers that the server would take from this person. */
export function Decide(props: RequestProps) {
  const { actions, inputs } = props.request;
  // The dialog keeps the request that it was opened with.
  const [opened, setOpened] = useState<RequestProps>();
  const open = () => setOpened(props);
  const approve = { label: "Approve", icon: IconCheck, look: "small" } as const;
  return (
    <>
      {/* Another request gets new buttons, which ignore a click that was aimed at the old ones. */}
      <Fragment key={requestKey(props.request)}>
        {actions.includes("approve") &&
          (Object.keys(inputs).length ? (
            <Control {...approve} role="operator" label="Approve…" onClick={open} />
          ) : (
            <ActionButton {...approve} role="operator" {...answering(props, "approve")} />
          ))}
        {actions.includes("reject") && (
          <ActionButton
            label="Reject"
            role="operator"
            icon={IconX}
            look="small"
            {...answering(props, "reject")}
          />
        )}
        {actions.length > 0 && (
          <Control
            label="Answer with a comment"
            role="operator"
            icon={IconMessage}
            look="icon"
            onClick={open}
          />
        )}
      </Fragment>
      {opened && <AnswerDialog {...opened} onClose={() => setOpened(undefined)} />}
    </>
  );
}

function AnswerDialog({ onClose, ...props }: RequestProps & { onClose: () => void }) {
  const { run, request } = props;
  const mayApprove = request.actions.includes("approve");
  const form = useForm<Filled, unknown>({
    initial: { inputs: initialInputs(request.inputs) },
    keepAs: `answer/${run.id}/${requestKey(request)}`,
    submit: (values) => answering(props, "approve", values).run(),
    done: answering(props, "approve").done,
    then: onClose,
  });
  const leave = () => {
    form.discard();
    onClose();
  };
  return (
    <Dialog
      onClose={onClose}
      title={`${run.workflow} #${run.id}`}
      size={520}
      closeOnClickOutside={false}
    >
      {/* Enter does not submit it, as it could mean either answer. */}
      <Form form={form}>
        <Request {...props} />
        {mayApprove && <InputFields schemas={request.inputs} />}
        <TextField path="comment" label="Comment" placeholder="Optional" />
        <OtherErrors />
        <Group justify="end" gap="xs" mt="xs">
          <Button variant="default" onClick={leave}>
            Cancel
          </Button>
          <ActionButton
            label="Reject"
            role="operator"
            {...answering(props, "reject", { comment: form.values.comment })}
            then={leave}
          />
          {mayApprove && (
            <Button type="submit" loading={form.saving}>
              Approve
            </Button>
          )}
        </Group>
      </Form>
    </Dialog>
  );
}
