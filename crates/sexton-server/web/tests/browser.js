import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

const onPath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium"));

/** The browser that `CHROMIUM` names, else the system's, else Playwright's own. */
export const launchOptions = { executablePath: process.env.CHROMIUM ?? onPath.find(existsSync) };
