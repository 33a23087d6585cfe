/** Two people, each with a browser on another node of one PostgreSQL installation. */

import { expect, type Page } from "@playwright/test";
import {
  button,
  confirm,
  expectAccessible,
  faultsOf,
  field,
  newServer,
  region,
  signIn,
} from "./harness";
import { test as base, type Server } from "./harness";
import { startPostgres } from "./services";

const startNode = async (database: string, settings = "") =>
  (await newServer()).start(
    [],
    { "sexton.toml": settings },
    { SEXTON_DATABASE: database, SEXTON_SECRET_KEY: "1".repeat(64) },
  );

const test = base.extend<{ database: string; colleague: { page: Page; server: Server } }>({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this
  async database({}, use) {
    const postgres = await startPostgres();
    await use(postgres.url);
    await postgres.stop();
  },
  async server({ database }, use) {
    const server = await startNode(database);
    await use(server);
    await server.remove();
  },
  async colleague({ database, browser }, use) {
    const server = await startNode(database);
    const page = await browser.newPage({ baseURL: server.url });
    const faults = faultsOf(page, [server.url]);
    await signIn(page, server, "editor", "colleague");
    await use({ page, server });
    await page.close();
    await server.remove();
    expect(faults).toEqual([]);
  },
});

const PAY = `inputs: { amount: { type: integer } }
policy: { confirm: true }
steps: [{ run: 'echo paid' }]`;

test("each sees what the other does, and a run is decided once", async ({
  page,
  server,
  colleague,
}) => {
  await server.deploy("pay", PAY);
  const pages = [page, colleague.page];
  for (const one of pages) await one.goto("/runs");
  const run = await colleague.server.submit("pay", { amount: 5 });
  for (const one of pages)
    await expect(region(one, "Needs your decision")).toContainText("amount 5");

  // The colleague's Reject is held back until the approval is through.
  let release = () => {};
  const held = new Promise<void>((resolve) => (release = resolve));
  await colleague.page.route("**/reject", (route) => held.then(() => route.continue()));
  await button(colleague.page, "Reject").click();
  await button(page, "Approve").click();
  await server.reaches(run, "succeeded");
  release();
  await expect(colleague.page.getByText("not awaiting approval")).toBeVisible();
  for (const one of pages) await expect(region(one, "All runs")).toContainText("Succeeded");

  await colleague.page.goto("/workflows/pay");
  await button(colleague.page, "Pause").click();
  await field(colleague.page, "Why").fill("Audit");
  await confirm(colleague.page, "Pause");
  await expect(region(page, "Paused")).toContainText(/Paused by colleague.*Audit/);
  await button(page, "Resume").click();
  await expect(button(colleague.page, "Pause")).toBeVisible();

  const people = await server.call<{ items: { id: number; name: string }[] }>("GET", "/people");
  const { id } = people.items.find(({ name }) => name === "colleague")!;
  await server.call("PATCH", `/people/${id}`, { disabled: true });
  await expect(colleague.page.getByRole("heading", { name: "Sign in" })).toBeVisible();
});

test("an admin declares a stopped node dead, and its run gives up its place", async ({
  page,
  server,
  database,
  colleague,
}) => {
  const worker = await startNode(database, 'labels = ["far"]\nlease = "3s"\noutlive = true');
  // The command ends with its node's folder.
  const script = 'echo began; while [ -d "$SEXTON_RUN_DIR" ]; do sleep 0.2; done';
  await server.deploy("long", JSON.stringify({ runs_on: "far", steps: [{ run: script }] }));
  const run = await server.submit("long");
  await page.goto(`/runs/${run}`);
  await expect(page.getByText("began", { exact: true })).toBeVisible();
  const row = (page: Page) => page.getByRole("row", { name: / far / });
  for (const one of [page, colleague.page]) await one.goto("/settings/nodes");
  await expect(row(page)).toContainText(/Alive.*just now/);
  await expect(button(page, "Declare dead")).toHaveCount(0);

  await worker.remove();
  for (const one of [page, colleague.page])
    await expect(row(one)).toContainText(/Stopped.*until.*1 run/, { timeout: 30_000 });
  await expect(button(colleague.page, "Declare dead")).toHaveCount(0);
  await expectAccessible(page);
  await server.reaches(run, "running");
  await button(page, "Declare dead").click();
  await confirm(page, "Declare dead");
  await server.reaches(run, "interrupted");
  for (const one of [page, colleague.page]) await expect(row(one)).toHaveCount(0);
});
