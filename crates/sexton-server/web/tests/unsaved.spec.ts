/** A workflow, a schedule or a window that is being edited is not lost, and undoes nobody's save. */

import { expect } from "@playwright/test";
import type { Schemas } from "@/api/types";
import { button, confirm, field, region, test } from "./harness";
import { retype } from "./yaml";

const DAILY = "/workflows/pay/triggers/daily";
const WINDOW = "/workflows/pay/run-window";

test.beforeEach(({ server }) => server.deploy("pay"));

test("an older schedule form does not put a cost cap back", async ({ page, server }) => {
  const capped = (cost: number) => ({ at: "09:00", policy: { budget: { cost } } });
  await server.call("PUT", DAILY, capped(0.5));
  await page.goto(`${DAILY}/edit`);
  await field(page, "Name").fill("Renamed");
  // The colleague saves just before this save arrives, so only the server can notice.
  await page.route(`**/api/v1${DAILY}`, async (route) => {
    if (route.request().method() === "PUT") await server.call("PUT", DAILY, capped(0.1));
    await route.continue();
  });
  await button(page, "Save schedule").click();
  await expect(page.getByText("was 0.5, and is now 0.1")).toBeVisible();
  await button(page, "Add my changes to theirs").click();
  await button(page, "Save schedule").click();
  await expect(page.getByRole("heading", { name: "Renamed" })).toBeVisible();
  await expect(region(page, "Settings")).toContainText("$0.10");
});

test("a window form survives a reload, and keeps a colleague's closed date", async ({
  page,
  server,
}) => {
  const hours = { time_zone: "UTC", regular_hours: ["mon 09:00-17:00"] };
  await server.call("PUT", WINDOW, hours);
  await page.goto("/workflows/pay");
  await button(page, "Edit").click();
  await field(page, "Monday opens").fill("07:30");
  await server.call("PUT", WINDOW, { ...hours, special_hours: [{ start_date: "2049-01-04" }] });
  await page.reload();
  await expect(field(page, "Monday opens")).toHaveValue("07:30");
  await button(page, "Add my changes to theirs").click();
  await button(page, "Save window").click();
  await expect(button(page, "Edit")).toBeVisible();
  expect((await server.call<Schemas["WindowView"]>("GET", WINDOW)).run_window).toMatchObject({
    regular_hours: [{ active_start_time: { hours: 7, minutes: 30 } }],
    special_hours: [{ active: false }],
  });
  await page.reload();
  await expect(button(page, "Edit")).toBeVisible();
});

test("a new schedule survives Back, until it is saved", async ({ page }) => {
  await page.goto("/workflows/pay/automations");
  await button(page, "Schedule").click();
  await page.getByText("Cron", { exact: true }).click();
  await field(page, "Cron expression").fill("5 4 * * 3");
  await page.goBack();
  await button(page, "Schedule").click();
  await expect(field(page, "Cron expression")).toHaveValue("5 4 * * 3");
  await button(page, "Save schedule").click();
  await expect(region(page, "Settings")).toContainText("5 4 * * 3");
  await page.goto("/new-automation?workflow=pay");
  await expect(field(page, "Run time 1")).toHaveValue("09:00");
});

test("a new workflow and an edited one are there in another tab", async ({ page, context }) => {
  for (const path of ["/new-workflow", "/workflows/pay/editor"]) {
    await page.goto(path);
    await retype(page, `steps: [{ run: echo ${path} }]`);
    const other = await context.newPage();
    await other.goto(path);
    await expect(other.getByRole("textbox", { name: "Workflow YAML" })).toContainText(path);
    await other.close();
  }
});

test("a run's inputs survive a reload, until the run is started", async ({ page, server }) => {
  await server.deploy("pay", "inputs: { amount: { type: integer } }\nsteps: [{ run: 'true' }]");
  await page.goto("/workflows/pay");
  await button(page, "Start a run").click();
  await field(page, "amount").fill("5");
  await page.reload();
  await button(page, "Start a run").click();
  await expect(field(page, "amount")).toHaveValue("5");
  await confirm(page, "Start");
  await page.goto("/workflows/pay");
  await button(page, "Start a run").click();
  await expect(field(page, "amount")).toHaveValue("");
});
