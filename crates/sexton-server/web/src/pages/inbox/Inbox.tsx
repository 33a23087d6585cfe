import { Box, Text } from "@mantine/core";
import { IconCheck, IconChecks } from "@tabler/icons-react";
import { api } from "@/api/client";
import { useList } from "@/api/hooks";
import type { Item } from "@/api/types";
import { number } from "@/lib/format";
import { planLink, runLink, triggerLink, workflowLink } from "@/lib/links";
import { useFilters } from "@/lib/useFilters";
import { ActionButton } from "@/ui/buttons";
import { ListTable } from "@/ui/DataTable";
import { ChoiceFilter } from "@/ui/filters";
import { Page, Panel } from "@/ui/layout";
import { Empty } from "@/ui/states";
import { Tag } from "@/ui/Status";
import { Message, Quiet, TextLink } from "@/ui/text";
import { Time } from "@/ui/Time";

type Notification = Item<"/notifications">;

/** The page on which a notification can be dealt with. */
function linkOf({ kind, run, workflow, trigger, date }: Notification) {
  if (kind === "undelivered") return "/settings/targets";
  if (kind === "calendar") return "/settings/calendars?kind=custom";
  if (kind === "allowance") return "/settings/allowances";
  if (kind === "at_risk" || kind === "deadline_missed" || kind === "deadline_resolved")
    return planLink({ workflow, open: workflow, date: date ?? undefined });
  if (run && kind !== "trigger_stopped") return runLink(run);
  if (workflow) return trigger ? triggerLink({ workflow, id: trigger }) : workflowLink(workflow);
}

function Words({ notification }: { notification: Notification }) {
  const { title, body, read_at, count } = notification;
  const link = linkOf(notification);
  const heading = <Message title>{title}</Message>;
  return (
    <Box style={{ overflowWrap: "anywhere" }}>
      {link ? (
        <TextLink to={link} strong>
          {heading}
        </TextLink>
      ) : (
        <Text span fw={560}>
          {heading}
        </Text>
      )}{" "}
      {!read_at && <Tag tone="live">New</Tag>} {count > 1 && <Quiet>{number(count)} times</Quiet>}
      {/* Without a link, there is no other page on which to read the rest. */}
      <Text c="dimmed" lineClamp={link ? 3 : undefined}>
        <Message>{body}</Message>
      </Text>
    </Box>
  );
}

export default function Inbox() {
  const [{ show }] = useFilters();
  const notifications = useList(
    "/notifications",
    { query: { unread: show === "unread" || undefined } },
    { smooth: true },
  );
  // Notifications newer than this have not been shown, so they stay unread.
  const newest = notifications.data?.[0]?.at;
  return (
    <Page
      title="Inbox"
      actions={
        <>
          <ChoiceFilter name="show" all="All" choices={["unread"]} />
          <ActionButton
            role="operator"
            label="Mark all read"
            icon={IconChecks}
            disabled={!newest}
            run={() => api.POST("/notifications/read", { body: { all: true, through: newest } })}
          />
        </>
      }
    >
      <Panel flush>
        <ListTable
          query={notifications}
          rowKey={({ id }) => id}
          empty={
            <Empty title="Nothing needs you">
              Failures, missed runs, deadlines at risk and requests for approval arrive here.
            </Empty>
          }
          columns={[
            {
              title: "Notification",
              kind: "main",
              cell: (notification) => <Words notification={notification} />,
            },
            { title: "When", cell: ({ at }) => <Time at={at} /> },
            {
              title: "Actions",
              kind: "actions",
              cell: ({ id, read_at }) =>
                !read_at && (
                  <ActionButton
                    role="operator"
                    label="Mark read"
                    icon={IconCheck}
                    look="icon"
                    run={() => api.POST("/notifications/read", { body: { ids: [id] } })}
                  />
                ),
            },
          ]}
        />
      </Panel>
    </Page>
  );
}
