import { Stack } from "@mantine/core";
import { api, precondition } from "@/api/client";
import { useList } from "@/api/hooks";
import type { Item } from "@/api/types";
import { ModeChips, NumberField, Row } from "@/form/fields";
import { FormButton, useField } from "@/form/Form";
import { opener } from "@/form/opener";
import { ProjectField } from "@/form/ProjectField";
import { compact, dollars } from "@/lib/format";
import { DeleteButton } from "@/ui/buttons";
import { ListTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { Meter } from "@/ui/Meter";
import { Empty } from "@/ui/states";
import { Quiet, Titled } from "@/ui/text";
import { Time } from "@/ui/Time";
import { Spending } from "./Spending";

type Allowance = Item<"/allowances">;

const EVERYTHING = "The whole installation";
const PERIODS = { month: "Monthly", week: "Weekly", day: "Daily" };
const scope = (project?: string | null) => ({
  params: { query: { project: project ?? undefined } },
});

export function Allowances() {
  return (
    <>
      <Panel
        title="Allowances"
        about="The most that may be spent in each billing period. Runs beyond it are refused."
        flush
        actions={<Edit />}
      >
        <ListTable
          query={useList("/allowances")}
          rowKey={({ project }) => project ?? ""}
          empty={<Empty title="No allowances">Only each run’s own caps limit spending.</Empty>}
          columns={[
            {
              title: "For",
              kind: "main",
              cell: ({ project, period }) => (
                <Titled title={project ?? EVERYTHING}>{PERIODS[period.every]}</Titled>
              ),
            },
            {
              title: "Spent",
              kind: "main",
              cell: ({ cost, tokens, spent, exhausted }) => (
                <Stack gap="xs">
                  {cost && <Meter label="Cost" used={spent.cost} cap={cost} format={dollars} />}
                  {tokens && (
                    <Meter
                      label="Tokens"
                      used={spent.input_tokens + spent.output_tokens}
                      cap={tokens}
                      format={compact}
                    />
                  )}
                  {exhausted && (
                    <Quiet>
                      Too little is left for model calls: runs that make any are refused.
                    </Quiet>
                  )}
                </Stack>
              ),
            },
            { title: "Reserved", kind: "minor", cell: ({ reserved }) => dollars(reserved.cost) },
            { title: "Renews", cell: ({ renews_at }) => <Time at={renews_at} /> },
            {
              title: "Actions",
              kind: "actions",
              cell: (allowance) => (
                <>
                  <Edit allowance={allowance} />
                  <DeleteButton
                    role="admin"
                    what="this allowance"
                    run={() =>
                      api.DELETE("/allowances", {
                        ...scope(allowance.project),
                        headers: precondition(allowance.etag),
                      })
                    }
                  >
                    Spending is then no longer limited by it.
                  </DeleteButton>
                </>
              ),
            },
          ]}
        />
      </Panel>
      <Spending />
    </>
  );
}

function Edit({ allowance }: { allowance?: Allowance }) {
  const { project, cost, tokens, period }: Partial<Allowance> = allowance ?? {
    cost: 100,
    period: { every: "month", day: 1 },
  };
  return (
    <FormButton
      {...opener("an allowance", allowance && (project ?? "the installation’s allowance"))}
      role="admin"
      initial={{ project, cost, tokens, period }}
      etag={allowance?.etag ?? null}
      submit={({ project, ...body }, headers) =>
        api.PUT("/allowances", { ...scope(project), headers, body })
      }
    >
      {!allowance && <ProjectField path="project" placeholder={EVERYTHING} />}
      <Row>
        <NumberField
          path="cost"
          label="Cost"
          leftSection="$"
          allowDecimal
          min={0}
          placeholder="No limit"
        />
        <NumberField path="tokens" label="Tokens" min={1} placeholder="No limit" />
      </Row>
      <Period />
    </FormButton>
  );
}

function Period() {
  const { value, set, error } = useField<{ every: string; day?: number }>("period");
  const every = value?.every ?? "month";
  return (
    <>
      <ModeChips
        label="Renews"
        choices={PERIODS}
        value={every}
        error={every !== "month" && error}
        onChange={(every) => set({ every, day: every === "month" ? 1 : undefined })}
      />
      {every === "month" && (
        <Row>
          <NumberField
            path="period.day"
            label="On day"
            min={1}
            max={31}
            description="At midnight UTC."
            required
          />
        </Row>
      )}
    </>
  );
}
