import { useList } from "@/api/hooks";
import { compact, dollars, words } from "@/lib/format";
import { useFilters } from "@/lib/useFilters";
import { ListTable } from "@/ui/DataTable";
import { ChoiceFilter } from "@/ui/filters";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";

const GROUPS = ["workflow", "model", "day"] as const;

export function Spending() {
  const [filters] = useFilters();
  const by = GROUPS.find((group) => group === filters.by) ?? "project";
  return (
    <Panel
      title="Spent this month"
      about="By the calendar in UTC."
      flush
      actions={
        <ChoiceFilter
          name="by"
          all="By project"
          choices={[...GROUPS]}
          label={(group) => `By ${group}`}
        />
      }
    >
      <ListTable
        query={useList("/usage", { query: { by } })}
        rowKey={(row) => row[by] ?? ""}
        empty={<Empty title="Nothing has been spent" />}
        columns={[
          { title: words(by), cell: (row) => row[by] ?? "None" },
          {
            title: "Input tokens",
            kind: "number",
            cell: ({ input_tokens }) => compact(input_tokens),
          },
          {
            title: "Output tokens",
            kind: "number",
            cell: ({ output_tokens }) => compact(output_tokens),
          },
          { title: "Cost", kind: "total", cell: ({ cost }) => dollars(cost) },
        ]}
      />
    </Panel>
  );
}
