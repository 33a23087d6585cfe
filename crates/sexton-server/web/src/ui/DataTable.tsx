import { Group, Table, VisuallyHidden } from "@mantine/core";
import { use, type ReactNode } from "react";
import { Scope } from "@/api/session";
import { HoldRows, useHeldRows } from "./heldRows";
import { Loaded, ShowMore, type Loadable, type Paged } from "./states";
import classes from "./ui.module.css";

export interface Column<T> {
  title: string;
  /** Shown in the header instead of the title. */
  header?: ReactNode;
  cell: (row: T) => ReactNode;
  /** On a phone, a `main` cell gets its own line, and `minor` and `number` cells are hidden. */
  kind?: "main" | "minor" | "number" | "total" | "actions";
}

interface Props<T> {
  /** `false` stands for a column that is left out. */
  columns: (Column<T> | false)[];
  rowKey: (row: T) => string | number;
  /** The project in which a row's controls act; null for the installation. */
  projectOf?: (row: T) => string | null;
}

export function DataTable<T>({ rows, rowKey, projectOf, ...props }: Props<T> & { rows: T[] }) {
  const columns = props.columns.filter((column) => column !== false);
  const { shown, hold, pointer } = useHeldRows(rows, rowKey);
  const scope = use(Scope);
  const align = ({ kind }: Column<T>) =>
    kind === "number" || kind === "total" ? "right" : undefined;
  return (
    <div className={classes.scroll} {...pointer}>
      <Table className={classes.table} highlightOnHover verticalSpacing={8}>
        <Table.Thead>
          <Table.Tr>
            {columns.map((column) => (
              <Table.Th key={column.title} ta={align(column)}>
                {column.kind === "actions" ? (
                  <VisuallyHidden>{column.title}</VisuallyHidden>
                ) : (
                  (column.header ?? column.title)
                )}
              </Table.Th>
            ))}
          </Table.Tr>
        </Table.Thead>
        <Table.Tbody>
          <HoldRows value={hold}>
            {shown.map(({ key, row, gone }) => (
              <Scope key={key} value={projectOf ? projectOf(row) : scope}>
                <Table.Tr mod={{ gone }}>
                  {columns.map((column) => (
                    <Table.Td key={column.title} ta={align(column)} mod={column.kind}>
                      {column.kind === "actions" ? (
                        <Group gap={4} justify="end" wrap="nowrap">
                          {column.cell(row)}
                        </Group>
                      ) : (
                        column.cell(row)
                      )}
                    </Table.Td>
                  ))}
                </Table.Tr>
              </Scope>
            ))}
          </HoldRows>
        </Table.Tbody>
      </Table>
    </div>
  );
}

/** A list of the API as a table, with its empty, loading and error states. */
export function ListTable<T>({
  query,
  empty,
  ...props
}: Props<T> & { query: Loadable<T[]> & Paged; empty: ReactNode }) {
  return (
    <Loaded query={query}>
      {(rows) =>
        rows.length === 0 && !query.hasNextPage ? (
          empty
        ) : (
          <>
            <DataTable rows={rows} {...props} />
            <ShowMore query={query} />
          </>
        )
      }
    </Loaded>
  );
}
