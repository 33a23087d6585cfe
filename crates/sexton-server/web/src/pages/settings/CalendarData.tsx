import { List, ScrollArea, Stack, Text } from "@mantine/core";
import { useState } from "react";
import { answer, api } from "@/api/client";
import { useGet } from "@/api/hooks";
import { useCan } from "@/api/session";
import type { Schemas } from "@/api/types";
import { useAction } from "@/api/useAction";
import { number } from "@/lib/format";
import { showDate, showMoment } from "@/lib/time";
import { ConfirmDialog } from "@/ui/buttons";
import { FileButton } from "@/ui/ImportButton";
import { Panel } from "@/ui/layout";

type Outcome = Schemas["UpdateOutcome"];

const send = (file: File, dry_run: boolean) =>
  answer(
    api.PUT("/calendar-update", {
      params: { query: { dry_run } },
      headers: { "Content-Type": "text/plain" },
      body: "",
      bodySerializer: () => file,
    }),
  );

/** Installs newer holidays, sessions and zone rules, after showing what they change. */
export function CalendarData() {
  const installed = useGet("/calendar-update").data?.update;
  const [tried, setTried] = useState<{ file: File; outcome: Outcome }>();
  const preview = useAction(async (file: File) =>
    setTried({ file, outcome: await send(file, true) }),
  );
  return (
    <Panel
      title="Built-in data"
      actions={useCan("admin") && <FileButton label="Update from a file" onFile={preview.mutate} />}
    >
      <Text>
        {installed
          ? `Updated from a file of ${showMoment(installed.made_at)}: ${installed.sources}.`
          : "Holidays, exchange sessions and zone rules are those of this release."}
      </Text>
      {tried && (
        <ConfirmDialog
          label="Install"
          confirm={{ question: "Install it on every node?", body: <Changes {...tried.outcome} /> }}
          run={() => send(tried.file, false)}
          done="Installed"
          onClose={() => setTried(undefined)}
        />
      )}
    </Panel>
  );
}

function Changes({ sources, extended, moved: { days, total } }: Outcome) {
  return (
    <Stack gap="xs">
      <Text>
        The file has {sources}.{" "}
        {total ? "These runs of the coming year move." : "No run of the coming year moves."}
      </Text>
      <ScrollArea.Autosize mah="40vh" viewportProps={{ tabIndex: 0 }}>
        <List size="sm" listStyleType="none" p={0}>
          {days.map(({ date, workflow, trigger, message }, index) => (
            <List.Item key={index}>
              {showDate(date)}, <b>{workflow}</b> ({trigger}): {message}
            </List.Item>
          ))}
          {total > days.length && <List.Item>And {number(total - days.length)} more.</List.Item>}
          {extended.map(({ calendar, before, after }) => (
            <List.Item key={calendar}>
              <b>{calendar}</b> covers up to {after}, not {before}
            </List.Item>
          ))}
        </List>
      </ScrollArea.Autosize>
    </Stack>
  );
}
