import { Checkbox, Text } from "@mantine/core";
import { IconSend } from "@tabler/icons-react";
import { answer, api, named, precondition } from "@/api/client";
import { useList } from "@/api/hooks";
import { Scope, useCan } from "@/api/session";
import type { Item } from "@/api/types";
import { useAction } from "@/api/useAction";
import { EditTarget, TARGET_KINDS } from "@/form/EditTarget";
import { ActionButton, DeleteButton } from "@/ui/buttons";
import { ListTable } from "@/ui/DataTable";
import { Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { Message, Titled } from "@/ui/text";
import { keptTo, SOURCES } from "./services";
import { Undelivered } from "./Undelivered";

type Target = Item<"/targets">;

async function test(name: string) {
  const { delivered, problem } = await answer(api.POST("/targets/{name}/test", named(name)));
  if (!delivered) throw new Error(`The test did not arrive: ${problem}`);
}

export function Targets() {
  return (
    <>
      <Panel
        title="Targets"
        about="Where alerts and dead letters go. Default targets also get every notification."
        flush
        actions={<EditTarget />}
      >
        <ListTable
          query={useList("/targets")}
          rowKey={({ name }) => name}
          empty={<Empty title="No targets">Notifications still reach the inbox.</Empty>}
          columns={[
            {
              title: "Name",
              kind: "main",
              cell: ({ name, kind, source, settings }) => (
                <Titled title={name}>
                  {[TARGET_KINDS[kind], keptTo(settings.projects), SOURCES[source]]
                    .filter(Boolean)
                    .join(" · ")}
                </Titled>
              ),
            },
            {
              title: "Sends to",
              cell: ({ destination, problem }) =>
                problem ? (
                  <Text c="var(--bad-text)">
                    <Message>{problem}</Message>
                  </Text>
                ) : (
                  destination
                ),
            },
            { title: "Notifications", cell: (target) => <Default target={target} /> },
            {
              title: "Actions",
              kind: "actions",
              cell: (target) => (
                <>
                  <ActionButton
                    role="admin"
                    label="Send a test"
                    icon={IconSend}
                    look="small"
                    run={() => test(target.name)}
                    done="The test was delivered"
                  />
                  {target.source !== "file" && (
                    <>
                      <EditTarget target={target} />
                      <DeleteButton
                        role="admin"
                        what={target.name}
                        run={() =>
                          api.DELETE("/targets/{name}", {
                            ...named(target.name),
                            headers: precondition(target.etag),
                          })
                        }
                      >
                        Policies that name it can no longer reach anybody through it.
                      </DeleteButton>
                    </>
                  )}
                </>
              ),
            },
          ]}
        />
      </Panel>
      <Scope value={undefined}>
        <Undelivered />
      </Scope>
    </>
  );
}

function Default({ target }: { target: Target }) {
  const turn = useAction((on: boolean) =>
    on
      ? api.PUT("/targets/{name}/default", named(target.name))
      : api.DELETE("/targets/{name}/default", named(target.name)),
  );
  if (!useCan("admin")) return target.default && "Default";
  return (
    <Checkbox
      label="Default"
      data-acts
      checked={target.default}
      onChange={(event) => turn.mutate(event.target.checked)}
    />
  );
}
