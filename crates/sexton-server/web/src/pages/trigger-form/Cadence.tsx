import { Text } from "@mantine/core";
import { useState } from "react";
import {
  ChoiceField,
  ListField,
  ModeChips,
  NumberField,
  Row,
  Section,
  TextField,
} from "@/form/fields";
import { useFormContext } from "@/form/Form";
import { readAt } from "@/form/paths";
import { CalendarsField, ExchangeField, ZoneField } from "@/form/pickers";
import { DurationField, MomentField, WeekdaysField } from "@/form/timeFields";
import { viewerZone } from "@/lib/time";
import { Between } from "./Between";
import { CountedDays, PeriodFields } from "./CountedDays";
import type { TabProps } from "./FirstTab";
import { PolicyChoice } from "./policyFields";
import { RunTimesField } from "./RunTimesField";
import {
  BASES,
  FREQUENCIES,
  frequencyOf,
  isBell,
  startingKeys,
  TIMING_KEYS,
  type Basis,
  type Frequency,
} from "./timings";

export function Cadence({ workflow, saved, options }: TabProps) {
  const { values, set } = useFormContext();
  const basis = (readAt(values, "market.when") ?? "calendar") as Basis;
  const [frequency, setFrequency] = useState(frequencyOf(values));
  const skips = Boolean(readAt(values, "calendar.skip_on"));

  const replaceTiming = (frequency?: Frequency) => {
    TIMING_KEYS.forEach((key) => set(key, undefined));
    if (!frequency) return;
    setFrequency(frequency);
    Object.entries(startingKeys(frequency, values)).forEach(([key, value]) => set(key, value));
  };
  const changeBasis = (next: Basis) => {
    set(
      "market",
      next === "calendar"
        ? undefined
        : { when: next, exchange: readAt(values, "market.exchange") ?? "XNYS" },
    );
    if (isBell(next) !== isBell(basis)) set("timezone", isBell(next) ? undefined : viewerZone);
    if (isBell(next)) replaceTiming();
    else if (next === "hours" && frequency !== "hourly" && frequency !== "cron")
      replaceTiming("every");
    else if (isBell(basis)) replaceTiming("daily");
  };
  const defaults = basis === "calendar" ? options.policy_defaults : options.market_policy_defaults;
  const paused = (saved?.run_times ?? []).flatMap(({ time, pause }) =>
    pause ? time.replace(/:00$/, "") : [],
  );
  const fixed = saved?.attached && isBell(basis);

  return (
    <>
      <Section title="When">
        <ModeChips
          label="Follows"
          choices={fixed ? { open: BASES.open, close: BASES.close } : BASES}
          value={basis}
          onChange={changeBasis}
        />
        {basis !== "calendar" && (
          <Row>
            <ExchangeField path="market.exchange" />
            {isBell(basis) && (
              <TextField
                path="market.offset"
                label="Offset from the bell"
                placeholder="At the bell"
                description="Such as -15m for before it, or 1h for after; 24h at most."
              />
            )}
          </Row>
        )}
        {isBell(basis) ? (
          <Text c="dimmed">
            It runs on each trading day, early closes included, in the exchange’s own time zone.
          </Text>
        ) : (
          <>
            <ModeChips
              label="Repeats"
              choices={FREQUENCIES}
              value={frequency}
              onChange={replaceTiming}
            />
            <Timing frequency={frequency} />
            {paused.length > 0 && (
              <Text c="dimmed">
                Paused: {paused.join(", ")}. A paused time stays paused if you change it. The
                preview ignores pauses.
              </Text>
            )}
            <Row>
              <ZoneField
                path="timezone"
                placeholder={saved?.timezone ?? workflow.timezone ?? "UTC"}
              />
            </Row>
          </>
        )}
      </Section>
      <Section title="Holidays and blackouts">
        <CalendarsField path="calendar.skip_on" label="Do not run on" />
        {skips && (
          <ChoiceField
            path="calendar.shift"
            label="On those days"
            fallback={readAt(options.defaults, "calendar.shift") as string}
            choices={{
              none: "Skip the run",
              next_business_day: "Run on the next business day",
              previous_business_day: "Run on the previous business day",
            }}
          />
        )}
        {(skips || "business_days" in values) && (
          <WeekdaysField
            path="calendar.weekend"
            label="The weekend is"
            fallback={readAt(options.defaults, "calendar.weekend") as string[]}
          />
        )}
        <CalendarsField
          path="calendar.only_on"
          label="Run only on"
          description="Empty: any day. Otherwise only the days that one of these lists."
        />
      </Section>
      <Section title="Start and end">
        <Row>
          <MomentField path="start" label="First day" description="Empty: at once." />
          <MomentField path="end" label="Last day" description="Empty: it goes on." />
        </Row>
        <PolicyChoice
          inherited={{ ...defaults, ...workflow.policy }}
          name="missed"
          label="Missed starts, as after downtime"
          choices={{
            once: "Run once, for the newest",
            skip: "Skip them",
            all: "Run every one, in turn",
          }}
        />
      </Section>
    </>
  );
}

function Timing({ frequency }: { frequency: Frequency }) {
  const { values } = useFormContext();
  switch (frequency) {
    case "every":
      return (
        <Between>
          <DurationField path="every" label="Every" />
        </Between>
      );
    case "hourly":
      return (
        <Row>
          <NumberField path="hourly.minute" label="At minute" min={0} max={59} />
        </Row>
      );
    case "cron":
      return Array.isArray(values.cron) ? (
        <ListField path="cron" label="Cron expressions" />
      ) : (
        <TextField
          path="cron"
          label="Cron expression"
          description="Minute, hour, day of the month, month, weekday."
        />
      );
    case "once":
      return (
        <Row>
          <MomentField path="once" label="On" />
        </Row>
      );
    case "rrule":
      return (
        <TextField
          path="rrule"
          label="Rule"
          description="RFC 5545, daily or longer, counted from the first day below."
        />
      );
    default:
      return (
        <>
          {frequency === "weekly" && <WeekdaysField path="days" label="On" />}
          {frequency === "period" && <PeriodFields />}
          {["monthly", "period"].includes(frequency) && <CountedDays />}
          <RunTimesField />
        </>
      );
  }
}
