/**
 * Each test gets its own server. A test fails if the page breaks the content security policy,
 * throws, calls another host, or sends an unknown query parameter.
 */

import { AxeBuilder } from "@axe-core/playwright";
import { test as base, expect, type Page } from "@playwright/test";
import { spawn, type ChildProcess } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import type { Role, Run } from "@/api/types";

const BINARY =
  process.env.SEXTON_BINARY ?? resolve(import.meta.dirname, "../../../../target/debug/sexton");
export const PASSWORD = "a long enough password";

export class Server {
  readonly token = randomUUID();
  readonly folder = mkdtempSync(join(tmpdir(), "sexton-web-"));

  private process?: { child: ChildProcess; ended: Promise<unknown> };

  constructor(readonly url: string) {}

  /** Runs `sexton serve` with these further words, after writing `files` into its folder. */
  async start(words: string[] = [], files: Record<string, string> = {}, env = {}) {
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(this.folder, name)), { recursive: true });
      writeFileSync(join(this.folder, name), text);
    }
    const child = spawn(BINARY, ["serve", "--listen", new URL(this.url).host, ...words], {
      cwd: this.folder,
      env: {
        PATH: process.env.PATH,
        HOME: this.folder,
        TMPDIR: this.folder,
        DOCKER_HOST: `unix://${this.folder}/no-engine`,
        SEXTON_ADMIN_TOKEN: this.token,
        ...env,
      },
      stdio: "ignore",
    });
    this.process = { child, ended: once(child, "exit") };
    const isUp = () =>
      fetch(`${this.url}/healthz`).then(
        ({ ok }) => ok,
        () => false,
      );
    await expect.poll(isUp, { timeout: 60_000 }).toBe(true);
    return this;
  }

  async remove() {
    this.process?.child.kill("SIGKILL");
    await this.process?.ended;
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }

  async call<T = unknown>(method: string, path: string, body?: string | object) {
    const response = await fetch(`${this.url}/api/v1${path}`, {
      method,
      headers: { Authorization: `Bearer ${this.token}` },
      body: typeof body === "object" ? JSON.stringify(body) : body,
    });
    const text = await response.text();
    expect(response.ok, `${method} ${path}: ${text}`).toBe(true);
    return JSON.parse(text || "null") as T;
  }

  deploy(name: string, text = "steps: [{ run: 'true' }]") {
    return this.call("PUT", `/workflows/${name}?deploy=true`, text);
  }

  async submit(name: string, inputs = {}) {
    return (await this.call<Run>("POST", `/workflows/${name}/runs`, { inputs })).id;
  }

  async runs(query = "") {
    return (await this.call<{ items: Run[] }>("GET", `/runs?${query}`)).items;
  }

  async reaches(id: number, status: Run["status"]) {
    await expect.poll(async () => (await this.call<Run>("GET", `/runs/${id}`)).status).toBe(status);
  }

  /** A script that waits until the test calls `release`. */
  hold(name = "go") {
    return `until [ -e ${join(this.folder, name)} ]; do sleep 0.05; done`;
  }

  release(name = "go") {
    writeFileSync(join(this.folder, name), "");
  }

  /** Gives the one-time link of a new person. */
  async invite(role: Role, name: string = role) {
    return (await this.call<{ link: { url: string } }>("POST", "/people", { name, role })).link.url;
  }
}

export async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  return port;
}

export const newServer = async () => new Server(`http://127.0.0.1:${await freePort()}`);

/** Signs a new person in on this page's browser. */
export async function signIn(page: Page, server: Server, role: Role, name: string = role) {
  const token = new URL(await server.invite(role, name)).hash.slice(1);
  await page.request.post(`${server.url}/api/v1/session/link`, {
    data: { token, password: PASSWORD },
    headers: { Origin: server.url },
    failOnStatusCode: true,
  });
}

/** Signs out from the menu of this account, and waits for the page load that follows. */
export async function signOut(page: Page, account: string) {
  await page.getByRole("button", { name: account }).click();
  await Promise.all([
    page.waitForEvent("load"),
    page.getByRole("menuitem", { name: "Sign out" }).click(),
  ]);
  await expect(page.getByRole("heading", { name: "Sign in" })).toBeVisible();
}

/** Collects what a page must never do. It may call only URLs that start with one of `sites`. */
export function faultsOf(page: Page, sites: string[]) {
  const faults: string[] = [];
  page.on("pageerror", ({ message }) => faults.push(message));
  page.on(
    "console",
    (line) => line.text().includes("Content Security Policy") && faults.push(line.text()),
  );
  page.on("request", (request) => {
    const url = request.url().replace(/^blob:/, "");
    if (!sites.some((site) => `${url}/`.startsWith(`${site}/`))) faults.push(url);
  });
  page.on("response", async (response) => {
    const text = response.status() === 422 ? await response.text().catch(() => "") : "";
    if (text.includes("unknown_parameter")) faults.push(text);
  });
  return faults;
}

interface Fixtures {
  server: Server;
  role: Role | null;
  demo: boolean;
  /** The files of the watched folder `workflows`, by name. By default no folder is watched. */
  watched: Record<string, string> | null;
  /** The URLs under which the page may make requests. */
  sites: string[];
}

export const test = base.extend<Fixtures>({
  role: ["admin", { option: true }],
  demo: [false, { option: true }],
  watched: [null, { option: true }],

  async server({ demo, watched }, use) {
    const server = await newServer();
    const words = demo ? ["--demo"] : [];
    if (watched) {
      const folder = join(server.folder, "workflows");
      mkdirSync(folder);
      for (const [name, text] of Object.entries(watched)) writeFileSync(join(folder, name), text);
      words.push(folder);
    }
    await use(await server.start(words));
    await server.remove();
  },

  baseURL: ({ server }, use) => use(server.url),
  sites: ({ server }, use) => use([server.url]),

  async page({ page, server, role, sites }, use) {
    const faults = faultsOf(page, sites);
    if (role) await signIn(page, server, role);
    await use(page);
    expect(faults).toEqual([]);
  },
});

/** The date in UTC, so many days from now. */
export const dayAhead = (days: number) =>
  new Date(Date.now() + days * 86_400_000).toJSON().slice(0, 10);

export const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
export const region = (page: Page, name: string) => page.getByRole("region", { name, exact: true });
export const field = (page: Page, name: string) =>
  page.getByLabel(name, { exact: true }).and(page.locator("input, select, textarea"));

/** Presses the button of the dialog that is open. */
export async function confirm(page: Page, name: string) {
  await page.getByRole("dialog").getByRole("button", { name, exact: true }).click();
  await expect(page.getByRole("dialog")).toBeHidden();
}

export async function pick(page: Page, label: string, search: string, option: string) {
  await field(page, label).fill(search);
  await page.getByRole("option", { name: option, exact: true }).click();
  await page.keyboard.press("Escape");
}

export async function expectAccessible(page: Page) {
  await expect(page.getByRole("heading", { level: 1 })).toBeVisible();
  await expect(page.locator("[aria-busy=true]")).toHaveCount(0);
  const { violations } = await new AxeBuilder({ page })
    .setLegacyMode()
    .options({ preload: false })
    .analyze();
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  const found = serious.flatMap(({ id, nodes }) =>
    nodes.slice(0, 3).map((node) => `${id}: ${node.html} ${node.failureSummary}`),
  );
  expect.soft(found, page.url()).toEqual([]);
}
