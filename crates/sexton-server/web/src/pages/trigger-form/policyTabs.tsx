import { Row, Section } from "@/form/fields";
import { ConfirmFields } from "./ConfirmFields";
import { DeadlineFields } from "./DeadlineFields";
import type { TabProps } from "./FirstTab";
import {
  PolicyBudget,
  PolicyCap,
  PolicyChoice,
  PolicyDuration,
  PolicyNumber,
  PolicySwitch,
  PolicyTargets,
} from "./policyFields";

const COUNT = { min: 1, max: 1_000_000 };
const MAX_TRIES = 10_000;
const OVERLAPS = {
  skip: "Skip the new run",
  queue: "Queue the new run",
  keep_latest: "Queue only the latest run",
  replace: "Stop it, and start the new run",
  allow: "Run both",
};
const targets = "Slack, Teams, Discord, PagerDuty, email or a webhook";

/** Returns a function that gives a policy field its key, and the values that the trigger inherits. */
function policyKey({ workflow, options }: TabProps) {
  const inherited = { ...options.policy_defaults, ...workflow.policy };
  return (name: string) => ({ name, inherited });
}

function Concurrency(props: TabProps) {
  const of = policyKey(props);
  return (
    <>
      <Section title="Overlap">
        <Row>
          <PolicyChoice
            {...of("overlap")}
            label="While an earlier run is active"
            choices={OVERLAPS}
          />
          <PolicyNumber {...of("max_parallel_steps")} label="Parallel steps" {...COUNT} />
        </Row>
      </Section>
      <Section title="Pace">
        <Row>
          <PolicyDuration
            {...of("jitter")}
            label="Jitter"
            min={0}
            description="The longest delay added to a slot."
          />
          <PolicyDuration
            {...of("cooldown")}
            label="Cooldown"
            min={0}
            description="The least time between two starts."
          />
        </Row>
        <Row>
          <PolicyCap {...of("max_per_hour")} label="Starts per hour" {...COUNT} offered={120} />
          <PolicyCap {...of("max_per_day")} label="Starts per day" {...COUNT} offered={2880} />
        </Row>
      </Section>
      <Section title="Confirmation">
        <ConfirmFields inherited={of("confirm").inherited} />
        <Row>
          <PolicyDuration {...of("confirm_within")} label="A request expires after" />
          <PolicyChoice
            {...of("uncertain")}
            label="Uncertain signals"
            choices={{ skip: "Skip them", review: "Hold them for approval" }}
            description="For monitors. Holding switches approval on."
          />
        </Row>
      </Section>
    </>
  );
}

function Guardrails(props: TabProps) {
  const of = policyKey(props);
  return (
    <>
      <Section title="Caps for one run, retries included">
        <Row>
          <PolicyBudget {...of("budget.cost")} label="Cost" leftSection="$" allowDecimal />
          <PolicyBudget {...of("budget.input_tokens")} label="Input tokens" />
          <PolicyBudget {...of("budget.output_tokens")} label="Output tokens" />
        </Row>
      </Section>
      <Section title="Steps">
        <Row>
          <PolicyNumber
            {...of("step_attempts")}
            label="Tries for each step"
            min={1}
            max={MAX_TRIES}
          />
        </Row>
        <PolicySwitch
          {...of("schema_gating")}
          label="Schema gating"
          description="A step whose inputs do not fit fails before it does anything."
        />
      </Section>
      {(props.kind === "schedule" || props.kind === "after") && (
        <Section title="Deadline">
          <DeadlineFields inherited={of("deadline").inherited} />
        </Section>
      )}
      <Section title="When it fails">
        <PolicyTargets
          {...of("alert")}
          label="Failure alert"
          description={<>Told of every run that does not succeed, by {targets}.</>}
        />
        <Row>
          <PolicyNumber
            {...of("disable_after")}
            label="Disable after failures in a row"
            {...COUNT}
            min={0}
            description="0 is never."
          />
        </Row>
      </Section>
    </>
  );
}

function Resilience(props: TabProps) {
  const of = policyKey(props);
  return (
    <>
      <Section title="Retries">
        <Row>
          <PolicyNumber {...of("retries")} label="Retries" min={0} max={MAX_TRIES} />
          <PolicyDuration {...of("retry_delay")} label="First delay" min={0} />
          <PolicyChoice
            {...of("backoff")}
            label="The delay then"
            choices={{ exponential: "Doubles", linear: "Grows evenly", fixed: "Stays the same" }}
          />
        </Row>
      </Section>
      <Section title="Time limits">
        <Row>
          <PolicyDuration
            {...of("timeout")}
            label="For the whole run"
            description="Retries and waits included."
          />
          <PolicyDuration {...of("step_timeout")} label="For one try of a step" />
        </Row>
      </Section>
      <Section title="When nothing helped">
        <PolicyTargets
          {...of("dead_letter")}
          label="Dead-letter target"
          description={<>Told of runs that fail for good, time out or pass a cap, by {targets}.</>}
        />
      </Section>
    </>
  );
}

/** `keys` are the beginnings of the policy keys on each tab. */
export const POLICY_TABS = [
  {
    title: "Concurrency",
    Fields: Concurrency,
    keys: ["overlap", "max_p", "jitter", "cooldown", "confirm", "uncertain"],
  },
  {
    title: "Guardrails",
    Fields: Guardrails,
    keys: ["budget", "step_attempts", "schema_gating", "deadline", "alert", "disable_after"],
  },
  {
    title: "Resilience",
    Fields: Resilience,
    keys: ["retr", "backoff", "timeout", "step_timeout", "dead_letter"],
  },
];
