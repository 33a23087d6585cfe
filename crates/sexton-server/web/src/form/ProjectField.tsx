import { use } from "react";
import { useGet } from "@/api/hooks";
import { can, Me } from "@/api/session";
import type { FieldProps } from "./fields";
import { PickMany, PickOne } from "./Pick";

/** The projects of which the person is an admin. */
export function useOwnProjects() {
  const me = use(Me)!;
  const projects = useGet("/projects").data?.items.filter(({ name }) => can(me, "admin", name));
  return projects?.map(({ name }) => ({ value: name, label: name }));
}

/** Left empty, it stands for the installation, which only an admin of that may choose. */
export function ProjectField(props: Omit<FieldProps, "label">) {
  const isAdmin = can(use(Me)!, "admin", null);
  return (
    <PickOne
      label="Project"
      {...props}
      {...(isAdmin
        ? { offerNew: (name: string) => `${name} (a project with no workflows yet)` }
        : { required: true, placeholder: undefined })}
      items={useOwnProjects()}
    />
  );
}

/** Keeps a target, a provider or a runner to some projects. */
export function KeptToField() {
  return (
    <PickMany
      path="projects"
      label="Only for projects"
      description="With none chosen, every project may use it."
      items={useOwnProjects()}
    />
  );
}
