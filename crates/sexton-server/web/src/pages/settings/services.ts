/** What the lists of targets, providers and runners say alike. */

export const SOURCES = { built_in: "Built in", file: "In the configuration file", api: "" };

/** Nothing if every project may use it. */
export const keptTo = (projects: unknown) =>
  Array.isArray(projects) &&
  (projects.length ? `Only for ${projects.join(", ")}` : "For no project");
