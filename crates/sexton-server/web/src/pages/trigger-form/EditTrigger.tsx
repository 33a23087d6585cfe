import { useParams } from "wouter";
import { named } from "@/api/client";
import { useGet } from "@/api/hooks";
import { Scope } from "@/api/session";
import type { Kind } from "@/parts/triggerKinds";
import { Loaded, Loading } from "@/ui/states";
import { TriggerForm } from "./TriggerForm";

export default function EditTrigger() {
  const { name, id } = useParams<{ name: string; id: string }>();
  const workflow = useGet("/workflows/{name}", named(name).params);
  const trigger = useGet("/workflows/{name}/triggers/{id}", { path: { name, id } });
  // Wait for fresh data: a form filled from the cache could open with a conflict.
  if (!trigger.isFetchedAfterMount) return <Loading />;
  return (
    <Loaded query={workflow}>
      {(workflow) => (
        <Loaded query={trigger}>
          {(saved) => (
            <Scope value={workflow.project}>
              <TriggerForm
                workflow={workflow}
                kind={saved.kind as Kind}
                initial={saved.definition}
                saved={saved}
              />
            </Scope>
          )}
        </Loaded>
      )}
    </Loaded>
  );
}
