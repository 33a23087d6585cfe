import { QueryClient } from "@tanstack/react-query";
import createClient from "openapi-fetch";
import { BASE } from "@/lib/base";
import type { paths } from "../../generated/schema";
import { parseJson } from "./json";
import type { Problem, Schemas } from "./types";

export const API = `${BASE}/api/v1`;

export class ApiError extends Error {
  constructor(
    message: string,
    readonly status = 0,
    readonly problems: Problem[] = [],
  ) {
    super(message);
  }
}

/** A problem that the page finds itself. It is shown at its field, like one from the server. */
export const fieldProblem = (path: string, message: string): Problem => ({
  code: "invalid_value",
  path,
  message,
  line: 0,
  column: 0,
});

export const fieldError = (path: string, message: string) =>
  new ApiError(message, 422, [fieldProblem(path, message)]);

export const queries = new QueryClient({
  defaultOptions: {
    queries: {
      // Ignore the browser's offline state, as the server may be on this machine.
      networkMode: "always",
      refetchOnWindowFocus: false,
      retry: (failures, error) =>
        failures < 2 && error instanceof ApiError && [0, 502, 503].includes(error.status),
    },
    mutations: { networkMode: "always" },
  },
});

/** Every answer that is not a success is thrown as an `ApiError`. */
export const api = createClient<paths>({ baseUrl: API });

api.use({
  onError: () => new ApiError("The server cannot be reached."),
  async onResponse({ response, schemaPath }) {
    if (response.ok) return keepingBigIntegers(response);
    if (response.status === 401 && !schemaPath.startsWith("/session") && schemaPath !== "/me") {
      void queries.invalidateQueries({ queryKey: ["/me"] });
    }
    const problem = (await response.json().catch(() => null)) as Schemas["ProblemDetails"] | null;
    const message = problem?.detail ?? `The server answered with status ${response.status}.`;
    throw new ApiError(message, response.status, problem?.errors);
  },
});

/** Makes the client read a JSON body with `parseJson`. */
function keepingBigIntegers(response: Response) {
  if (response.headers.get("Content-Type") !== "application/json") return;
  // Without a length, openapi-fetch would call `JSON.parse` itself.
  const headers = new Headers(response.headers);
  if (!headers.has("Content-Length")) headers.set("Content-Length", "unknown");
  const copy = new Response(response.body, { status: response.status, headers });
  return Object.assign(copy, { json: async () => parseJson(await copy.text()) });
}

/**
 * The headers that make a write fail with 412 if somebody else got there first. `etag` is that of
 * the version that the user saw, or null to add something that must not exist yet.
 */
export function precondition(etag?: string | null): Record<string, string> {
  if (etag === undefined) return {};
  return etag === null ? { "If-None-Match": "*" } : { "If-Match": etag };
}

/** The body of an answer that has one. */
export async function answer<T>(request: Promise<{ data?: T }>): Promise<T> {
  return (await request).data as T;
}

/** Request options that send a text body without encoding it as JSON. */
export const yaml = (text: string, headers?: Record<string, string>) => ({
  body: text,
  bodySerializer: () => text,
  headers: { "Content-Type": "application/yaml", ...headers },
});

/** The parameters of a route that names a workflow or a project. */
export const named = (name: string) => ({ params: { path: { name } } });
/** Those of a route that names a secret or a variable, of a project or of the installation. */
export const namedIn = ({ name, project }: { name: string; project?: string | null }) => ({
  params: { path: { name }, query: { project: project ?? undefined } },
});
/** The parameters of a route that has an id. */
export const byId = <Id>(id: Id) => ({ params: { path: { id } } });
