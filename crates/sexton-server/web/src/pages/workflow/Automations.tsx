import { IconPlus } from "@tabler/icons-react";
import { useList } from "@/api/hooks";
import { words } from "@/lib/format";
import { newTriggerLink } from "@/lib/links";
import { KINDS } from "@/parts/triggerKinds";
import { TriggerTable } from "@/parts/TriggerTable";
import { GoButton } from "@/ui/buttons";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import type { Props } from "./Workflow";

export function Automations({ workflow: { name, version } }: Props) {
  const triggers = useList("/triggers", { query: { workflow: name } });
  const add = Object.entries(KINDS).map(([kind, { noun }]) => (
    <GoButton
      key={kind}
      label={words(noun)}
      icon={IconPlus}
      look="small"
      to={newTriggerLink({ workflow: name, kind })}
    />
  ));
  return (
    <Panel
      title="What starts it"
      about={!version && "Those that its YAML declares appear once it is deployed."}
      actions={add}
      flush
    >
      <TriggerTable
        query={triggers}
        empty={<Empty title="Nothing starts it yet">It runs only when somebody asks.</Empty>}
      />
    </Panel>
  );
}
