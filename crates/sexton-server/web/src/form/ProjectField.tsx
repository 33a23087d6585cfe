import { useGet } from "@/api/hooks";
import type { FieldProps } from "./fields";
import { PickOne } from "./Pick";

export function ProjectField(props: Omit<FieldProps, "label">) {
  const projects = useGet("/projects").data?.items;
  return (
    <PickOne
      label="Project"
      {...props}
      items={projects?.map(({ name }) => ({ value: name, label: name }))}
      offerNew={(name) => `${name} (a project with no workflows yet)`}
    />
  );
}
