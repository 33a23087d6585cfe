import { Text } from "@mantine/core";
import { IconHistory } from "@tabler/icons-react";
import { api } from "@/api/client";
import { usePreview } from "@/api/hooks";
import type { Trigger } from "@/api/types";
import { Row, TextField } from "@/form/fields";
import { FormButton } from "@/form/Form";
import { count, dollars, number } from "@/lib/format";
import { addDays, instant, isoDate } from "@/lib/time";
import { triggerPath } from "@/parts/triggerControls";
import { ActionButton } from "@/ui/buttons";
import { Notice } from "@/ui/layout";
import { Loaded } from "@/ui/states";

interface Days {
  from?: string;
  until?: string;
}

const request = (trigger: Trigger, { from, until }: Days) => ({
  params: triggerPath(trigger),
  body: { from: instant(from) ?? "", until: instant(until && addDays(until, 1)) },
});

export function Backfill({ trigger }: { trigger: Trigger }) {
  const { backfill } = trigger;
  if (backfill) {
    const stop = () =>
      api.DELETE("/workflows/{name}/triggers/{id}/backfill", { params: triggerPath(trigger) });
    return (
      <ActionButton
        look="small"
        label={`Stop the backfill (${number(backfill.begun)} of ${number(backfill.total)})`}
        run={stop}
        done="The backfill has stopped"
      />
    );
  }
  const initial: Days = { from: addDays(isoDate(), -7), until: addDays(isoDate(), -1) };
  return (
    <FormButton
      label="Backfill"
      icon={IconHistory}
      look="small"
      title="Run past slots"
      submitLabel="Start"
      done="The backfill has started"
      initial={initial}
      submit={(days) =>
        api.POST("/workflows/{name}/triggers/{id}/backfill", request(trigger, days))
      }
    >
      {(days) => (
        <>
          <Text>They run one after another. Live runs go first.</Text>
          <Row>
            <TextField path="from" label="First day" type="date" required />
            <TextField path="until" label="Last day" type="date" />
          </Row>
          {days.from && <Plan trigger={trigger} days={days} />}
        </>
      )}
    </FormButton>
  );
}

function Plan({ trigger, days }: { trigger: Trigger; days: Days }) {
  const { query } = usePreview("backfill", request(trigger, days), (request) =>
    api.POST("/workflows/{name}/triggers/{id}/backfill/plan", request),
  );
  return (
    <Loaded query={query}>
      {(plan) => (
        <Notice tone="live">
          This makes {count(plan.count, "run")}
          {plan.most_cost ? `, for ${dollars(plan.most_cost)} at most` : ""}.
          {plan.succeeded > 0 &&
            ` ${number(plan.succeeded)} of those slots have succeeded already, and would run again.`}
        </Notice>
      )}
    </Loaded>
  );
}
