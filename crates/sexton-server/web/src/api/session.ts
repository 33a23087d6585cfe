import { createContext, use } from "react";
import type { Got, Role } from "./types";

export const Me = createContext<Got<"/me"> | null>(null);

export const ROLES: Role[] = ["viewer", "editor", "admin"];

export function useCan(least: Role) {
  return ROLES.indexOf(use(Me)?.role ?? "viewer") >= ROLES.indexOf(least);
}
