import { Text } from "@mantine/core";
import { IconHistory } from "@tabler/icons-react";
import { api } from "@/api/client";
import { usePreview } from "@/api/hooks";
import type { Trigger } from "@/api/types";
import { Row, SwitchField, TextField } from "@/form/fields";
import { FormButton } from "@/form/Form";
import { count, dollars, number } from "@/lib/format";
import { addDays, today } from "@/lib/time";
import { RepeatField } from "@/parts/RepeatField";
import { triggerPath } from "@/parts/triggerControls";
import { ActionButton } from "@/ui/buttons";
import { Facts, Notice } from "@/ui/layout";
import { Loaded } from "@/ui/states";
import { Time } from "@/ui/Time";

interface Days {
  from?: string;
  until?: string;
  no_after?: boolean;
  repeat?: string[];
}

/** The server reads the dates in the schedule's zone. Its `until` is the day after the last. */
const request = (trigger: Trigger, { from, until, ...options }: Days) => ({
  params: triggerPath(trigger),
  body: { ...options, from: from ?? "", until: until && addDays(until, 1) },
});

export function Backfill({ trigger }: { trigger: Trigger }) {
  const { backfill } = trigger;
  if (backfill) {
    const stop = () =>
      api.DELETE("/workflows/{name}/triggers/{id}/backfill", { params: triggerPath(trigger) });
    return (
      <ActionButton
        role="operator"
        look="small"
        label={`Stop the backfill (${number(backfill.begun)} of ${number(backfill.total)})`}
        run={stop}
        done="The backfill has stopped"
      />
    );
  }
  const now = today(trigger.timezone);
  const initial: Days = { from: addDays(now, -7), until: addDays(now, -1) };
  return (
    <FormButton
      label="Backfill"
      role="operator"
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
          <Text>
            They run one after another, and regular runs go first. The days are the schedule’s own,
            in {trigger.timezone?.replaceAll("_", " ")}.
          </Text>
          <Row>
            <TextField path="from" label="First day" type="date" max={now} required />
            <TextField path="until" label="Last day" type="date" min={days.from} max={now} />
          </Row>
          {days.from && <Plan trigger={trigger} days={days} />}
        </>
      )}
    </FormButton>
  );
}

function Plan({ trigger, days }: { trigger: Trigger; days: Days }) {
  const { from, until, no_after } = days;
  const { query } = usePreview("backfill", request(trigger, { from, until }), (request) =>
    api.POST("/workflows/{name}/triggers/{id}/backfill/plan", request),
  );
  return (
    <Loaded query={query}>
      {(plan) => (
        <>
          <Notice tone="live">
            This makes {count(plan.count, "run")}
            {plan.most_cost ? `, for ${dollars(plan.most_cost)} at most` : ""}.
            {plan.succeeded > 0 &&
              ` ${number(plan.succeeded)} of those slots have succeeded already, and would run again.`}
            {plan.last && (
              <Facts
                facts={{
                  First: <Time at={plan.slots[0]} zone={trigger.timezone} />,
                  Last: plan.count > 1 && <Time at={plan.last} zone={trigger.timezone} />,
                }}
              />
            )}
          </Notice>
          {plan.starts.length > 0 && (
            <SwitchField
              path="no_after"
              label="Start no other workflows"
              description={`Its successes ${no_after ? "would otherwise" : "will"} start these in turn: ${plan.starts.join(", ")}.`}
            />
          )}
          <RepeatField steps={plan.once_only} />
        </>
      )}
    </Loaded>
  );
}
