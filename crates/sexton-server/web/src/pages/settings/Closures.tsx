import { api } from "@/api/client";
import { useList } from "@/api/hooks";
import { Row, TextField } from "@/form/fields";
import { FormButton } from "@/form/Form";
import { opener } from "@/form/opener";
import { ExchangeField } from "@/form/pickers";
import { isoDate, showDate } from "@/lib/time";
import { DeleteButton } from "@/ui/buttons";
import { ListTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";

export function Closures() {
  const add = (
    <FormButton
      {...opener("a closure")}
      role="admin"
      initial={{ exchange: "XNYS", date: isoDate(), name: "" }}
      etag={null}
      submit={(body, headers) => api.POST("/closures", { headers, body })}
    >
      <ExchangeField path="exchange" />
      <TextField path="name" label="Why" required />
      <Row>
        <TextField path="date" label="Day" type="date" required />
        <TextField
          path="closes_at"
          label="Closes early at"
          type="time"
          description="The exchange’s time. Empty: closed all day."
        />
      </Row>
    </FormButton>
  );
  return (
    <Panel
      title="Unplanned closures"
      about="Days on which an exchange is closed, or closes early, beyond its built-in calendar."
      flush
      actions={add}
    >
      <ListTable
        query={useList("/closures")}
        rowKey={({ exchange, date }) => exchange + date}
        empty={<Empty title="None" />}
        columns={[
          { title: "Why", kind: "main", cell: ({ name }) => name },
          { title: "Exchange", cell: ({ exchange }) => exchange },
          {
            title: "Day",
            cell: ({ date, closes_at }) =>
              showDate(date) + (closes_at ? `, from ${closes_at.slice(0, 5)}` : ""),
          },
          {
            title: "Actions",
            kind: "actions",
            cell: ({ exchange, date, name }) => (
              <DeleteButton
                role="admin"
                what={name}
                run={() =>
                  api.DELETE("/closures/{exchange}/{date}", {
                    params: { path: { exchange, date } },
                  })
                }
              >
                The exchange keeps its usual hours that day.
              </DeleteButton>
            ),
          },
        ]}
      />
    </Panel>
  );
}
