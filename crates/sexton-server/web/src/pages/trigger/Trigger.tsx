import { IconHelpCircle } from "@tabler/icons-react";
import { useParams } from "wouter";
import { Scope } from "@/api/session";
import { absoluteUrl, navigate } from "@/lib/base";
import { API } from "@/api/client";
import { useGet, useList } from "@/api/hooks";
import type { Schemas } from "@/api/types";
import { withQuery, workflowLink } from "@/lib/links";
import { today } from "@/lib/time";
import { RunTable } from "@/parts/RunTable";
import { RunTimes } from "@/parts/RunTimes";
import { SettingFacts } from "@/parts/SettingFacts";
import { Slots } from "@/parts/Slots";
import { TriggerControls, triggerTitle } from "@/parts/triggerControls";
import { TriggerStatus } from "@/parts/TriggerStatus";
import { askWhy, WhyDrawer } from "@/parts/Why";
import { Control } from "@/ui/buttons";
import { Columns, Page, Panel } from "@/ui/layout";
import { Loaded } from "@/ui/states";
import { Copyable, DownloadLink, Message, Quiet, TextLink } from "@/ui/text";
import { Backfill } from "./Backfill";
import { Probes } from "./Probes";
import { RefusedDeliveries } from "./RefusedDeliveries";
import { Remedy } from "./Remedy";

type Props = { trigger: Schemas["TriggerDetail"] };

export default function Trigger() {
  const { name, id } = useParams<{ name: string; id: string }>();
  const trigger = useGet("/workflows/{name}/triggers/{id}", { path: { name, id } });
  return (
    <Loaded query={trigger}>
      {(trigger) => (
        <Scope value={trigger.project}>
          <Details trigger={trigger} />
        </Scope>
      )}
    </Loaded>
  );
}

function Details({ trigger }: Props) {
  const { workflow, id, kind } = trigger;
  const runs = useList("/runs", { query: { workflow, trigger: id } });
  const byHand = trigger.why_not_runnable && !trigger.obstacle && (
    <Message>{`It has no “Run now”, because ${trigger.why_not_runnable}.`}</Message>
  );
  const tools = (kind === "schedule" || "all" in trigger.definition) && (
    <>
      <Control
        role="viewer"
        look="small"
        icon={IconHelpCircle}
        label="Why did it run, or not?"
        onClick={() => askWhy({ workflow, id, at: today(trigger.timezone) })}
      />
      {kind === "schedule" && <Backfill trigger={trigger} />}
    </>
  );
  return (
    <Page
      title={triggerTitle(trigger)}
      badges={<TriggerStatus trigger={trigger} />}
      about={trigger.description}
      actions={<TriggerControls trigger={trigger} onDeleted={() => navigate("/")} />}
    >
      <Remedy trigger={trigger} />
      <Columns
        width="21rem"
        aside={
          <>
            {kind === "schedule" && trigger.state === "active" && <Upcoming trigger={trigger} />}
            <AllSettings trigger={trigger} />
          </>
        }
      >
        {kind === "webhook" && (
          <Panel title="Address">
            <Copyable
              text={absoluteUrl(`/hooks/${encodeURIComponent(workflow)}/${encodeURIComponent(id)}`)}
            />
          </Panel>
        )}
        {trigger.run_times.length > 0 && (
          <Panel title="Run times" flush>
            <RunTimes trigger={trigger} />
          </Panel>
        )}
        {kind === "monitor" && <Probes trigger={trigger} />}
        {kind === "webhook" && <RefusedDeliveries trigger={trigger} />}
        <Panel title="Runs" about={byHand} flush actions={tools}>
          <RunTable query={runs} zone={trigger.timezone} />
        </Panel>
      </Columns>
      <WhyDrawer />
    </Page>
  );
}

function Upcoming({ trigger: { workflow, id, timezone } }: Props) {
  const slots = useGet("/workflows/{name}/upcoming", {
    path: { name: workflow },
    query: { trigger: id, limit: 6, skipped: true },
  });
  const feed = withQuery(`${API}${workflowLink(workflow, "upcoming.ics")}`, { trigger: id });
  return (
    <Panel
      title="Next runs"
      actions={
        <DownloadLink href={feed} file={`${id}.ics`}>
          Export .ics
        </DownloadLink>
      }
    >
      <Loaded query={slots}>
        {({ items }) =>
          items.length ? (
            <Slots label="Next runs" slots={items} zone={timezone} />
          ) : (
            <Quiet>None.</Quiet>
          )
        }
      </Loaded>
    </Panel>
  );
}

function AllSettings({
  trigger: { workflow, attached, definition, effective_policy, timezone, model },
}: Props) {
  const own = Object.entries({ ...definition, timezone, model }).filter(
    ([key, value]) => key !== "policy" && value !== null,
  );
  const about = attached ? (
    <>
      Attached to <TextLink to={workflowLink(workflow)}>{workflow}</TextLink>, outside its YAML.
    </>
  ) : (
    <>
      Declared in the <TextLink to={workflowLink(workflow, "editor")}>YAML of {workflow}</TextLink>.
    </>
  );
  return (
    <Panel title="Settings" about={about}>
      <SettingFacts settings={{ ...Object.fromEntries(own), ...effective_policy }} />
    </Panel>
  );
}
