type Query = Record<string, string | number | null | undefined>;

export function withQuery(path: string, query: Query) {
  const filled = Object.entries(query).filter(([, value]) => value);
  const search = new URLSearchParams(filled.map(([key, value]) => [key, String(value)]));
  return search.size ? `${path}?${search}` : path;
}

export const runLink = (id: number) => `/runs/${id}`;
export const planLink = (query: Query = {}) => withQuery("/plan", query);
export const workflowLink = (name: string, tab?: string) =>
  `/workflows/${encodeURIComponent(name)}${tab ? `/${tab}` : ""}`;
export const triggerLink = ({ workflow, id }: { workflow: string; id: string }) =>
  workflowLink(workflow, `triggers/${encodeURIComponent(id)}`);
export const newTriggerLink = (query: { workflow?: string; kind?: string; copy?: string } = {}) =>
  withQuery("/new-automation", query);
