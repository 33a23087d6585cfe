import { IconRefresh } from "@tabler/icons-react";
import { api, byId } from "@/api/client";
import { useList } from "@/api/hooks";
import { count } from "@/lib/format";
import { ActionButton, DeleteButton } from "@/ui/buttons";
import { ListTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { Status } from "@/ui/Status";
import { Message, Quiet, Titled } from "@/ui/text";
import { Relative } from "@/ui/Time";

export function Undelivered() {
  const messages = useList("/messages");
  const forAll = messages.data?.some(({ status }) => status !== "queued") && (
    <>
      <ActionButton
        role="operator"
        label="Try all again"
        icon={IconRefresh}
        look="small"
        run={() => api.POST("/messages/retry")}
        done="Trying again"
      />
      <DeleteButton role="admin" what="all failed messages" run={() => api.DELETE("/messages")}>
        They will never be delivered. Those that are only queued stay.
      </DeleteButton>
    </>
  );
  return (
    <Panel title="Undelivered messages" flush actions={forAll}>
      <ListTable
        projectOf={({ project }) => project ?? null}
        query={messages}
        rowKey={({ id }) => id}
        empty={<Empty title="No message is waiting" />}
        columns={[
          {
            title: "Message",
            kind: "main",
            cell: ({ title, problem }) => (
              <Titled title={<Message title>{title}</Message>}>{problem}</Titled>
            ),
          },
          { title: "Target", cell: ({ target }) => target },
          {
            title: "State",
            cell: ({ status, tries, next_try }) => (
              <>
                <Status status={status} />{" "}
                {status !== "queued" && (
                  <Quiet>
                    {count(tries, "try", "tries")}
                    {next_try && (
                      <>
                        , next <Relative at={next_try} />
                      </>
                    )}
                  </Quiet>
                )}
              </>
            ),
          },
          {
            title: "Actions",
            kind: "actions",
            cell: ({ id, status }) => (
              <>
                {status !== "queued" && (
                  <ActionButton
                    role="operator"
                    label="Try again"
                    icon={IconRefresh}
                    look="icon"
                    run={() => api.POST("/messages/{id}/retry", byId(id))}
                    done="Trying again"
                  />
                )}
                <DeleteButton
                  role="admin"
                  what="this message"
                  run={() => api.DELETE("/messages/{id}", byId(id))}
                >
                  It will never be delivered.
                </DeleteButton>
              </>
            ),
          },
        ]}
      />
    </Panel>
  );
}
