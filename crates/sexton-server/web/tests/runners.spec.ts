import { expect, type Page } from "@playwright/test";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import type { Got } from "@/api/types";
import { button, confirm, expectAccessible, field, newServer, pick, signIn } from "./harness";
import { test as base, type Server } from "./harness";

const CONFIG = `[runners.db1]
kind = "ssh"
host = "db1.invalid"
user = "backup"
projects = ["finance"]`;
const KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2\n-----END OPENSSH PRIVATE KEY-----";

const test = base.extend({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this
  async server({}, use) {
    const server = await (await newServer()).start([], { "sexton.toml": CONFIG });
    await use(server);
    await server.remove();
  },
});

const row = (page: Page, name: string) => page.getByRole("row", { name: new RegExp(`^${name} `) });
const inRow = (page: Page, runner: string, name: string) =>
  row(page, runner).getByRole("button", { name, exact: true });
const stored = async (server: Server, wanted: string) =>
  (await server.call<Got<"/runners">>("GET", "/runners")).items.find(({ name }) => name === wanted);

async function add(page: Page, name: string, kind: string) {
  await button(page, "Add a runner").click();
  await field(page, "Name").fill(name);
  await page.getByRole("radiogroup", { name: "Kind" }).getByText(kind).click();
}

test("an engine is set, tested, kept to a project and put back", async ({ page, server }) => {
  await server.deploy("close", "project: finance\nsteps: [{ run: 'true' }]");
  const socket = join(server.folder, "engine");
  await page.goto("/settings/runners");
  await expect(row(page, "db1")).toContainText("backup@db1.invalid · In the configuration file");
  await expect(row(page, "db1").getByRole("button")).toHaveText(["Test"]);
  await expect(inRow(page, "docker", "Delete")).toHaveCount(0);

  await inRow(page, "docker", "Edit").click();
  await field(page, "Engine").fill(socket);
  await button(page, "Save").click();
  await expect(field(page, "Engine")).toHaveAccessibleDescription(/Expected an engine as/);
  await field(page, "Engine").fill(`unix://${socket}`);
  await field(page, "Mounts").fill("/srv/in:/in:ro");
  await page.keyboard.press("Enter");
  await pick(page, "Only for projects", "fin", "finance");
  await expectAccessible(page);
  await confirm(page, "Save");
  await expect(row(page, "docker")).toContainText("Only for finance");
  expect((await stored(server, "docker"))?.settings).toMatchObject({ mounts: ["/srv/in:/in:ro"] });

  await inRow(page, "docker", "Test").press("Enter");
  await expect(page.getByText("Cannot reach the runner")).toBeVisible();
  const engine = createServer((_, answer) => answer.end("OK"));
  await once(engine.listen(socket), "listening");
  await inRow(page, "docker", "Test").press("Enter");
  await expect(page.getByText("docker is ready")).toBeVisible();
  engine.close().closeAllConnections();

  await inRow(page, "docker", "Delete").click();
  await confirm(page, "Delete");
  await expect(row(page, "docker")).toContainText(/Built in.*For every project/);
});

test("a key keeps its lines, and is neither shown nor left in the browser", async ({
  page,
  server,
}) => {
  await page.goto("/settings/runners");
  await add(page, "db2", "SSH");
  await field(page, "Host").fill("db2.invalid");
  await field(page, "Private key").fill(KEY);
  await expectAccessible(page);
  const drafts = await page.evaluate(() => JSON.stringify(localStorage));
  expect(drafts).toContain("db2.invalid");
  expect(drafts).not.toContain("hunter2");
  const saving = page.waitForRequest("**/runners/db2");
  await confirm(page, "Save");
  expect((await saving).postDataJSON()).toEqual({ kind: "ssh", host: "db2.invalid", key: KEY });

  await inRow(page, "db2", "Edit").click();
  await expect(field(page, "Private key")).toBeEmpty();
  await field(page, "Port").fill("2222");
  await confirm(page, "Save");
  expect(await stored(server, "db2")).toMatchObject({ hidden: ["key"], settings: { port: 2222 } });

  await inRow(page, "db2", "Edit").click();
  await field(page, "Host").fill("db3.invalid");
  await button(page, "Save").click();
  await expect(field(page, "Private key")).toHaveAccessibleDescription(/give it again/);
  await page.getByLabel("Remove the stored private key").check();
  await confirm(page, "Save");
  expect((await stored(server, "db2"))?.hidden).toEqual([]);
});

test("a cluster takes a pod's settings, and no save undoes another", async ({ page, server }) => {
  const pod = { serviceAccountName: "reports", securityContext: {} };
  await page.goto("/settings/runners");
  await add(page, "docker", "Kubernetes");
  await field(page, "Namespace").fill("jobs");
  await field(page, "A pod must start within").fill("3");
  await field(page, "Pod").fill("serviceAccountName: reports");
  await field(page, "Name").fill("cluster");
  await button(page, "Save").click();
  await expect(field(page, "Pod")).toHaveAccessibleDescription(/Expected an object/);
  await field(page, "Pod").fill(JSON.stringify(pod));
  await field(page, "Name").fill("docker");
  await button(page, "Save").click();
  await expect(page.getByRole("alert")).toContainText("exists");
  await field(page, "Name").fill("cluster");
  await confirm(page, "Save");
  const settings = { kind: "kubernetes", namespace: "jobs", pod, start_within: "3m" };
  expect((await stored(server, "cluster"))?.settings).toEqual(settings);

  await inRow(page, "cluster", "Edit").click();
  await field(page, "Context").fill("north");
  await server.call("PUT", "/runners/cluster", { ...settings, namespace: "batch" });
  await button(page, "Add my changes to theirs").click();
  await confirm(page, "Save");
  await expect(row(page, "cluster")).toContainText("north / batch");
  expect((await stored(server, "cluster"))?.settings.pod).toEqual(pod);

  await inRow(page, "cluster", "Delete").click();
  await confirm(page, "Delete");
  await expect(row(page, "cluster")).toHaveCount(0);
});

test.describe("an editor", () => {
  test.use({ role: null });

  test("sees where each step runs, and no runner's settings", async ({ page, server }) => {
    await server.deploy(
      "close",
      `project: finance
image: registry.invalid/acme/load:4
steps:
  - { id: fetch, runner: local, run: exit 1 }
  - { id: load, needs: [fetch], run: load }
  - { id: dump, needs: [fetch], runner: db1, run: pg_dump }`,
    );
    const run = await server.submit("close");
    await server.reaches(run, "failed");
    await signIn(page, server, "editor");
    const step = (id: string) => page.getByTestId(`rf__node-${id}`);
    for (const url of ["/workflows/close", "/workflows/close/editor", `/runs/${run}`]) {
      await page.goto(url);
      await expect(step("load")).toContainText(/Script on docker\s*load:4/);
      await expect(step("dump")).toContainText("Script on db1");
      await expect(step("dump")).not.toContainText("load:4");
      await expect(step("fetch")).not.toContainText(" on ");
    }
    await step("load").hover();
    await expect(page.getByText("Image: registry.invalid/acme/load:4")).toBeVisible();

    await page.goto("/settings/runners");
    await expect(row(page, "db1")).toContainText("Only for finance");
    await expect(row(page, "db1")).not.toContainText("db1.invalid");
    await expect(page.getByRole("main").getByRole("button")).toHaveText(["Test", "Test"]);
  });
});
