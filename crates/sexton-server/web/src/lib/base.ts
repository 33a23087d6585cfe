// eslint-disable-next-line no-restricted-imports -- this file adds the base path
import { navigate as go } from "wouter/use-browser-location";

/** The path of `public_url`, such as `/sexton`. It is empty at the root of a host. */
export const BASE = document.querySelector<HTMLMetaElement>("meta[name=base-path]")?.content ?? "";

/** The full URL of one of the server's paths, for use outside the dashboard. */
export const absoluteUrl = (path: string) => location.origin + BASE + path;

/** Opens one of the dashboard's pages. Like a link's, `to` leaves the base path out. */
export const navigate = (to: string, options?: { replace?: boolean }) => go(BASE + to, options);

/** The open page's path, without the base path. */
export const currentPath = () => location.pathname.slice(BASE.length) || "/";

// Somebody who bypasses the proxy may open a page without the base path.
if (!`${location.pathname}/`.startsWith(`${BASE}/`))
  navigate(location.pathname + location.search + location.hash, { replace: true });
