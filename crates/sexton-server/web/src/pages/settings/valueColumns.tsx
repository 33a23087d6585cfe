/** What the tables of variables and of secrets have in common. */

import type { ReactNode } from "react";
import type { Column } from "@/ui/DataTable";
import { Titled } from "@/ui/text";
import { Time } from "@/ui/Time";

interface Value {
  name: string;
  project?: string | null;
  updated_at: string;
  updated_by: string;
}

/** A project's value may have the name of the installation's. */
export const fullName = ({ name, project }: Pick<Value, "name" | "project">) =>
  project ? `${name} of ${project}` : name;

/** `own` are the columns that follow the name. */
export function valueTable<T extends Value>(own: Column<T>[], actions: (row: T) => ReactNode) {
  const columns: Column<T>[] = [
    { title: "Name", kind: "main", cell: ({ name }) => <Titled title={name} /> },
    ...own,
    { title: "Project", cell: ({ project }) => project ?? "All projects" },
    {
      title: "Changed",
      kind: "minor",
      cell: ({ updated_at, updated_by }) => (
        <>
          <Time at={updated_at} /> by {updated_by}
        </>
      ),
    },
    { title: "Actions", kind: "actions", cell: actions },
  ];
  return { columns, rowKey: fullName, projectOf: ({ project }: T) => project ?? null };
}
