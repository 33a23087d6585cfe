/** What some tests run beside Sexton: PostgreSQL, a model, an OpenID provider and a reverse proxy. */

import { expect } from "@playwright/test";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chownSync, mkdtempSync, rmSync } from "node:fs";
import { createServer, request } from "node:http";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { freePort } from "./harness";

const NOBODY = 65534;

export async function startPostgres() {
  const programs = execFileSync("pg_config", ["--bindir"], { encoding: "utf8" }).trim();
  const cwd = mkdtempSync(join(tmpdir(), "sexton-postgres-"));
  // PostgreSQL refuses to run as root.
  const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
  if (user) chownSync(cwd, NOBODY, NOBODY);
  const options = { cwd, ...user, stdio: "ignore" } as const;
  const setup = "-D data -U sexton -A trust -E UTF8 --no-locale --no-sync".split(" ");
  execFileSync(join(programs, "initdb"), setup, options);
  const address = ["-h", "127.0.0.1", "-p", String(await freePort())];
  const child = spawn(join(programs, "postgres"), ["-D", "data", "-k", cwd, ...address], options);
  await expect.poll(() => spawnSync(join(programs, "pg_isready"), address).status).toBe(0);
  return {
    url: `postgres://sexton@127.0.0.1:${address[3]}/postgres`,
    async stop() {
      child.kill("SIGQUIT");
      await once(child, "exit");
      rmSync(cwd, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}

/** Starts a script of the end-to-end tests, which prints its port and ends with its input. */
async function startPython(name: string) {
  const script = resolve(import.meta.dirname, "../../../sexton/tests", name);
  const child = spawn("python3", ["-W", "ignore", script], { stdio: ["pipe", "pipe", "inherit"] });
  const [port] = (await Promise.race([
    once(child.stdout, "data"),
    once(child, "exit"),
  ])) as unknown[];
  expect(port, `${name} needs the packages that scripts/test installs`).toBeInstanceOf(Buffer);
  return { url: `http://127.0.0.1:${String(port).trim()}`, stop: () => child.stdin.end() };
}

export const startModel = () => startPython("gateway/provider.py");

/** The provider in PyPI's `oidc-provider-mock`. */
export async function startProvider() {
  const { url, stop } = await startPython("oidc_provider.py");
  return {
    url,
    addUser: (subject: string, claims: object) =>
      fetch(`${url}/users/${subject}`, {
        method: "PUT",
        headers: { "Content-Type": "application/json" },
        body: JSON.stringify(claims),
      }),
    stop,
  };
}

/** A proxy that passes on only what is under `path`, with or without that path. */
export async function startProxy(path: string, strips: boolean, upstream: string) {
  const proxy = createServer((asked, answer) => {
    const { url = "", method, headers } = asked;
    if (!new RegExp(`^${path}($|[/?])`).test(url)) return void answer.writeHead(404).end();
    const target = upstream + (strips ? url.slice(path.length) : url);
    const passed = request(target, { method, headers }, (reply) => {
      answer.writeHead(reply.statusCode!, reply.headers).flushHeaders();
      reply.pipe(answer);
    });
    passed.on("error", () => answer.destroy());
    answer.on("close", () => passed.destroy());
    asked.pipe(passed);
  });
  const port = await freePort();
  await once(proxy.listen(port, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${port}${path}`,
    stop: () => proxy.close().closeAllConnections(),
  };
}
