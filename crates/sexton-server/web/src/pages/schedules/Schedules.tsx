import { IconPlus } from "@tabler/icons-react";
import { useList } from "@/api/hooks";
import type { Schemas } from "@/api/types";
import { newTriggerLink } from "@/lib/links";
import { useFilters } from "@/lib/useFilters";
import { TriggerTable } from "@/parts/TriggerTable";
import { GoButton } from "@/ui/buttons";
import { ProjectFilter, SearchFilter, StateFilter } from "@/ui/filters";
import { Page, Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { Overview, PeriodFilter } from "./Overview";

export default function Schedules() {
  const [{ search, project, state }] = useFilters();
  const query = { kind: "schedule", search, project, state: state as Schemas["TriggerStatus"] };
  const schedules = useList("/triggers", { query }, { smooth: true });
  const empty =
    (search ?? project ?? state) ? (
      <Empty title="No schedule matches" />
    ) : (
      <Empty title="No schedules yet">
        A schedule starts a workflow at the right moments. Add one here, or declare it in a
        workflow’s YAML.
      </Empty>
    );
  return (
    <Page
      title="Schedules"
      actions={
        <>
          <PeriodFilter />
          <ProjectFilter />
          <GoButton label="New schedule" icon={IconPlus} look="primary" to={newTriggerLink()} />
        </>
      }
    >
      <Overview />
      <Panel
        title="All schedules"
        flush
        actions={
          <>
            <SearchFilter label="Search by name" />
            <StateFilter />
          </>
        }
      >
        <TriggerTable query={schedules} empty={empty} />
      </Panel>
    </Page>
  );
}
