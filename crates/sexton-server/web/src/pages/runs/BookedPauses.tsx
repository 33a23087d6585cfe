import { useGet } from "@/api/hooks";
import { sentence } from "@/lib/format";
import { CancelBooked } from "@/parts/holds";
import { describeBooking } from "@/parts/pauses";
import { DataTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";

/** The pauses that are booked for the installation and for projects. */
export function BookedPauses() {
  const ofInstallation = useGet("/pause").data?.booked_pauses ?? [];
  const projects = useGet("/projects").data?.items ?? [];
  const rows = [
    ...ofInstallation.map((booked) => ({ name: "", booked })),
    ...projects.flatMap(({ name, booked_pauses }) =>
      booked_pauses.filter(({ scope }) => scope === "project").map((booked) => ({ name, booked })),
    ),
  ].sort((a, b) => a.booked.since.localeCompare(b.booked.since));
  if (rows.length === 0) return null;
  return (
    <Panel title="Booked pauses" flush>
      <DataTable
        rows={rows}
        projectOf={({ name }) => name || null}
        rowKey={({ name, booked }) => name + booked.since}
        columns={[
          {
            title: "Of",
            kind: "main",
            cell: ({ name }) => (name ? `The project ${name}` : "The whole installation"),
          },
          { title: "When", cell: ({ booked }) => sentence(describeBooking(booked)) },
          { title: "Actions", kind: "actions", cell: (row) => <CancelBooked {...row} /> },
        ]}
      />
    </Panel>
  );
}
