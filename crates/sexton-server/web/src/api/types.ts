import type { components, paths } from "../../generated/schema";

export type Schemas = components["schemas"];

type Json<Operation> = Operation extends {
  responses: { 200: { content: { "application/json": infer T } } };
}
  ? T
  : never;

export type GetPath = {
  [P in keyof paths]: paths[P]["get"] extends object ? P : never;
}[keyof paths];
export type Params<P extends GetPath> = NonNullable<paths[P]["get"]>["parameters"];
export type Got<P extends GetPath> = Json<paths[P]["get"]>;
export type Posted<P extends keyof paths> = Json<paths[P]["post"]>;
export type Item<P extends GetPath> = Got<P> extends { items: (infer T)[] } ? T : never;

export type Problem = Schemas["Problem"];
export type Role = Schemas["Role"];
export type Run = Schemas["RunView"];
export type RunDetail = Schemas["RunDetail"];
export type RunItem = Schemas["ItemView"];
export type Approval = Schemas["PendingApproval"];
export type Trigger = Schemas["TriggerView"];
export type Workflow = Schemas["WorkflowView"];
export type WorkflowDetail = Schemas["WorkflowDetail"];
export type Slot = Schemas["UpcomingSlot"];

/** Settings in the shape that a workflow file gives them. Only the server knows what they mean. */
export type Settings = Record<string, unknown>;
