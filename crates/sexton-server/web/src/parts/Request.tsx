import { Stack, Text } from "@mantine/core";
import type { Approval, RunDetail } from "@/api/types";
import { asText, shorten } from "@/lib/format";
import { Quiet } from "@/ui/text";
import { RunInputs } from "./RunInputs";

export interface RequestProps {
  run: Pick<RunDetail, "id" | "workflow" | "asked_by" | "inputs" | "payload">;
  request: Approval;
}

export const requestKey = ({ step, item, execution }: Approval) =>
  [step, item, execution].join("/");

const either = new Intl.ListFormat("en-GB", { type: "disjunction" });

function whoMay({ run: { asked_by }, request: { by, self, actions } }: RequestProps) {
  const names = by.map((name) => name.replace(/^group:/, "the group "));
  return [
    names.length > 0
      ? `Only ${either.format(names)} may answer.`
      : actions.length === 0 && "An editor or an admin may answer.",
    !self && asked_by && `The run was asked for by ${asked_by}, who may not approve it.`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** What a request for approval asks, and of whom. */
export function Request({ run, request }: RequestProps) {
  const { step, item, value, message } = request;
  return (
    <Stack gap={2} maw="36rem" style={{ overflowWrap: "anywhere" }}>
      {step && (
        <Quiet>
          Step {step}
          {typeof item === "number" && (
            <>
              , item {item}: <bdi>{shorten(asText(value))}</bdi>
            </>
          )}
        </Quiet>
      )}
      {message && (
        <Text fw={560} style={{ whiteSpace: "pre-wrap" }}>
          {message}
        </Text>
      )}
      {(!step || Object.keys(run.inputs).length > 0) && <RunInputs run={run} />}
      <Quiet>{whoMay({ run, request })}</Quiet>
    </Stack>
  );
}
