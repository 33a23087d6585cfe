import { use } from "react";
import { useParams } from "wouter";
import { can, Me, Scope } from "@/api/session";
import { LinkTabs, Page } from "@/ui/layout";
import { Allowances } from "./Allowances";
import { Audit } from "./Audit";
import { Blackouts } from "./Blackouts";
import { Calendars } from "./Calendars";
import { Models } from "./Models";
import { Nodes } from "./Nodes";
import { People } from "./People";
import { Projects } from "./Projects";
import { Runners } from "./Runners";
import { Secrets } from "./Secrets";
import { Targets } from "./Targets";
import { Tokens } from "./Tokens";
import { Variables } from "./Variables";

const TABS = {
  blackouts: { title: "Blackout windows", Tab: Blackouts },
  calendars: { title: "Calendars", Tab: Calendars },
  targets: { title: "Targets", Tab: Targets },
  models: { title: "Models", Tab: Models },
  runners: { title: "Runners", Tab: Runners },
  allowances: { title: "Allowances", Tab: Allowances },
  variables: { title: "Variables", Tab: Variables },
  secrets: { title: "Secrets", Tab: Secrets },
  projects: { title: "Projects", Tab: Projects },
  people: { title: "People", Tab: People },
  tokens: { title: "Tokens", Tab: Tokens },
  audit: { title: "Audit log", Tab: Audit },
  nodes: { title: "Nodes", Tab: Nodes },
};

/** The tabs that a grant is enough to act in. The others are the installation's. */
const OF_PROJECTS = ["variables", "secrets", "projects", "tokens"];

export default function Settings() {
  const { tab } = useParams<{ tab?: string }>();
  const me = use(Me)!;
  const shown: Record<string, boolean> = {
    secrets: can(me, "editor"),
    tokens: me.role !== "none" || can(me, "admin"),
    people: me.role !== "none",
    nodes: me.role !== "none",
  };
  const tabs = Object.entries(TABS).filter(([key]) => shown[key] ?? true);
  const [current, { Tab }] = tabs.find(([key]) => key === tab) ?? tabs[0]!;
  return (
    <Page title="Settings">
      <LinkTabs
        label="Settings"
        tabs={Object.fromEntries(tabs)}
        current={current}
        link={(tab) => `/settings/${tab}`}
      />
      <Scope value={OF_PROJECTS.includes(current) ? undefined : null}>
        <Tab />
      </Scope>
    </Page>
  );
}
