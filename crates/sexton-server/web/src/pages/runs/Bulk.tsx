import { Box } from "@mantine/core";
import { IconBan, IconRepeat, IconX } from "@tabler/icons-react";
import { answer, api } from "@/api/client";
import type { Run, Schemas } from "@/api/types";
import { count } from "@/lib/format";
import { runLink } from "@/lib/links";
import { ActionButton, Control } from "@/ui/buttons";
import { Notice } from "@/ui/layout";
import { Message, TextLink } from "@/ui/text";

/** The runs that a bulk action did not act on. It stays until it is closed. */
export function LeftOut({
  result,
  onClose,
}: {
  result: Schemas["BulkResult"];
  onClose: () => void;
}) {
  const runs = [...result.left_out, ...result.refused];
  if (runs.length === 0) return null;
  return (
    <Box px="md" pb="sm">
      <Notice
        tone="warn"
        actions={<Control look="small" label="Close" role="operator" onClick={onClose} />}
      >
        Left out {count(runs.length, "run")}:
        <Box mah="12rem" style={{ overflowY: "auto" }}>
          {runs.map(({ id, message }) => (
            <div key={id}>
              <TextLink to={runLink(id)}>#{id}</TextLink> <Message>{message}</Message>
            </div>
          ))}
        </Box>
      </Notice>
    </Box>
  );
}

export function Bulk({
  runs,
  onDone,
}: {
  runs: Run[];
  onDone: (result?: Schemas["BulkResult"]) => void;
}) {
  const ids = (action: Schemas["RunAction"]) =>
    runs.filter(({ actions }) => actions.includes(action)).map(({ id }) => id);
  const [active, ended] = [ids("cancel"), ids("rerun")];
  const report =
    (verb: string) =>
    ({ runs, refused }: Schemas["BulkResult"]) =>
      `${verb} ${count(runs.length, "run")}${refused[0] ? `; ${refused.length} refused: ${refused[0].message}` : ""}`;
  return (
    <>
      <Control label="Clear" role="operator" icon={IconX} onClick={() => onDone()} />
      <ActionButton
        role="operator"
        label={`Cancel ${active.length}`}
        icon={IconBan}
        disabled={active.length === 0}
        done={report("Canceled")}
        then={onDone}
        confirm={{
          question: `Cancel ${count(active.length, "run")}?`,
          body: "Steps that are running are stopped.",
          danger: true,
        }}
        run={() => answer(api.POST("/runs/cancel", { body: { ids: active } }))}
      />
      <ActionButton
        role="operator"
        label={`Rerun ${ended.length}`}
        icon={IconRepeat}
        disabled={ended.length === 0}
        done={report("Made")}
        then={onDone}
        confirm={{
          question: `Rerun ${count(ended.length, "run")}?`,
          body: "Each gets a new run of all its steps, with the same version and inputs. Those that have since been mended are left out.",
        }}
        run={() => answer(api.POST("/runs/rerun", { body: { ids: ended } }))}
      />
    </>
  );
}
