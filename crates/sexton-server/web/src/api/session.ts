import { createContext, use } from "react";
import { words } from "@/lib/format";
import type { Got, Role } from "./types";

export const Me = createContext<Got<"/me"> | null>(null);

/**
 * Where the controls inside act: in a project, on the installation (null), or in whichever project
 * the person has the role.
 */
export const Scope = createContext<string | null | undefined>(undefined);

const ROLES: Role[] = ["none", "viewer", "operator", "editor", "admin"];

export type Rights = Pick<Got<"/me">, "role" | "grants">;

export function can({ role, grants }: Rights, least: Role, scope?: string | null) {
  const granted = Object.entries(grants).filter(([name]) => scope === undefined || name === scope);
  const roles = [role, ...granted.map(([, role]) => role)];
  return roles.some((role) => ROLES.indexOf(role) >= ROLES.indexOf(least));
}

export function useCan(least: Role) {
  const me = use(Me) ?? { role: "viewer", grants: {} };
  return can(me, least, use(Scope)) || least === "viewer";
}

/** As in "Viewer, editor in ai". */
export function describeRights({ role, grants }: Rights) {
  const granted = Object.entries(grants).map(([project, role]) => ({ role, at: ` in ${project}` }));
  const all = role === "none" && granted.length ? granted : [{ role, at: "" }, ...granted];
  return all.map(({ role, at }, index) => (index ? role : words(role)) + at).join(", ");
}
