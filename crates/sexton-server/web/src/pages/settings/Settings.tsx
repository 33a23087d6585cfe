import { useParams } from "wouter";
import { useCan } from "@/api/session";
import { LinkTabs, Page } from "@/ui/layout";
import { Allowances } from "./Allowances";
import { Audit } from "./Audit";
import { Blackouts } from "./Blackouts";
import { Calendars } from "./Calendars";
import { Models } from "./Models";
import { Nodes } from "./Nodes";
import { People } from "./People";
import { Secrets } from "./Secrets";
import { Targets } from "./Targets";
import { Tokens } from "./Tokens";
import { Variables } from "./Variables";

const TABS = {
  blackouts: { title: "Blackout windows", Tab: Blackouts },
  calendars: { title: "Calendars", Tab: Calendars },
  targets: { title: "Targets", Tab: Targets },
  models: { title: "Models", Tab: Models },
  allowances: { title: "Allowances", Tab: Allowances },
  variables: { title: "Variables", Tab: Variables },
  secrets: { title: "Secrets", Tab: Secrets },
  people: { title: "People", Tab: People },
  tokens: { title: "Tokens", Tab: Tokens },
  audit: { title: "Audit log", Tab: Audit },
  nodes: { title: "Nodes", Tab: Nodes },
};

export default function Settings() {
  const { tab } = useParams<{ tab?: string }>();
  const seesSecrets = useCan("editor");
  const tabs = Object.entries(TABS).filter(([key]) => key !== "secrets" || seesSecrets);
  const [current, { Tab }] = tabs.find(([key]) => key === tab) ?? tabs[0]!;
  return (
    <Page title="Settings">
      <LinkTabs
        label="Settings"
        tabs={Object.fromEntries(tabs)}
        current={current}
        link={(tab) => `/settings/${tab}`}
      />
      <Tab />
    </Page>
  );
}
