import { List, ScrollArea } from "@mantine/core";
import { notifications } from "@mantine/notifications";
import { IconPlayerPlay } from "@tabler/icons-react";
import { use, useState } from "react";
import { api, named } from "@/api/client";
import { get } from "@/api/hooks";
import { can, Me, type Rights } from "@/api/session";
import type { Schemas } from "@/api/types";
import { useAction } from "@/api/useAction";
import { describePause } from "@/parts/pauses";
import { ConfirmDialog, Control } from "@/ui/buttons";
import { Titled } from "@/ui/text";

interface Paused {
  kind: "installation" | "projects" | "workflows";
  name: string;
  pause: Schemas["Pause"];
}

/** What is paused, of all that this person may resume. */
async function findPaused(me: Rights) {
  const mayResume = (project: string | null) => can(me, "operator", project);
  const found: Paused[] = [];
  const add = (kind: Paused["kind"], items: { name: string; pause?: Paused["pause"] | null }[]) =>
    items.forEach(({ name, pause }) => pause && found.push({ kind, name, pause }));
  const ofAll = mayResume(null) ? (await get("/pause")).pause : null;
  add("installation", [{ name: "The whole installation", pause: ofAll }]);
  add(
    "projects",
    (await get("/projects")).items.filter(
      ({ name, pause }) => pause?.scope === "project" && mayResume(name),
    ),
  );
  let cursor: string | undefined;
  do {
    const page = await get("/workflows", { query: { held: true, limit: 1000, cursor } });
    add(
      "workflows",
      page.items.filter(({ project }) => mayResume(project)),
    );
    cursor = page.next ?? undefined;
  } while (cursor);
  return found;
}

async function resume(paused: Paused[]) {
  for (const { kind, name } of paused)
    await (kind === "installation"
      ? api.POST("/resume")
      : api.POST(`/${kind}/{name}/resume`, named(name)));
}

/** Resumes what its dialog lists, and not what somebody pauses while the dialog is open. */
export function UnpauseAll() {
  const [paused, setPaused] = useState<Paused[]>();
  const me = use(Me)!;
  const find = useAction(() => findPaused(me), {
    then: (found) =>
      found.length > 0
        ? setPaused(found)
        : notifications.show({ message: "Nothing that you may resume is paused.", role: "status" }),
  });
  const body = (
    <>
      These are resumed, and their held runs start. Closed run windows stay closed.
      <ScrollArea.Autosize mah="40vh" mt="sm" viewportProps={{ tabIndex: 0 }}>
        <List listStyleType="none" size="sm" spacing="xs" p={0}>
          {paused?.map(({ kind, name, pause }) => (
            <List.Item key={`${kind}/${name}`}>
              <Titled title={kind === "projects" ? `The project ${name}` : name}>
                {describePause(pause)}
              </Titled>
            </List.Item>
          ))}
        </List>
      </ScrollArea.Autosize>
    </>
  );
  return (
    <>
      <Control
        label="Unpause all"
        role="operator"
        icon={IconPlayerPlay}
        look="small"
        loading={find.isPending}
        onClick={() => find.mutate()}
      />
      {paused && (
        <ConfirmDialog
          label="Unpause all"
          role="operator"
          confirm={{ question: "Unpause all?", body }}
          run={() => resume(paused)}
          done="Resumed"
          onClose={() => setPaused(undefined)}
        />
      )}
    </>
  );
}
