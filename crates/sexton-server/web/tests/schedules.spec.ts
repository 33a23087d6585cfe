import { expect } from "@playwright/test";
import type { Schemas } from "@/api/types";
import { button, confirm, expectAccessible, field, pick, region, test } from "./harness";

/** Whatever the date is now, this is still to come. */
const nextYear = new Date().getFullYear() + 1;

test("a schedule is made without cron, then edited, paused and removed", async ({
  page,
  server,
}) => {
  await server.deploy("report", "inputs: { desk: { type: string } }\nsteps: [{ run: 'true' }]");
  await server.call("PUT", "/targets/ops", { kind: "slack", url: `${server.url}/slack` });
  await page.goto("/");
  await button(page, "New schedule").click();
  await page.getByRole("link", { name: "report" }).click();

  await field(page, "Name").fill("Morning report");
  await page.getByText("Weekdays", { exact: true }).click();
  await field(page, "Run time 1").fill("08:00");
  await pick(page, "Do not run on", "Finland", "Finland public holidays");
  await field(page, "On those days").selectOption("Run on the next business day");
  await button(page, "Save schedule").click();
  await expect(field(page, "desk")).toHaveAttribute("aria-invalid", "true");
  await field(page, "desk").fill("rates");
  await expect(region(page, "Preview")).toContainText(
    "Weekdays at 08:00 Helsinki time; on public holidays in Finland, the next business day",
  );
  await expectAccessible(page);

  await page.getByRole("tab", { name: "Guardrails" }).click();
  await field(page, "Cost").pressSequentially("0.50");
  await pick(page, "Failure alert", "ops", "ops (slack)");
  await expectAccessible(page);
  await button(page, "Save schedule").click();
  await expect(page.getByRole("heading", { name: "Morning report" })).toBeVisible();
  const { definition } = await server.call<Schemas["TriggerDetail"]>(
    "GET",
    new URL(page.url()).pathname,
  );
  expect(definition).toMatchObject({
    at: ["08:00"],
    days: ["mon", "tue", "wed", "thu", "fri"],
    timezone: "Europe/Helsinki",
    calendar: { skip_on: ["fi_public_holidays"], shift: "next_business_day" },
    inputs: { desk: "rates" },
    policy: { budget: { cost: 0.5 }, alert: ["ops"] },
  });

  await button(page, "Edit").click();
  await button(page, "Add a time").click();
  await button(page, "Save schedule").click();
  await expect(region(page, "Settings")).toContainText("$0.50");
  await page.getByRole("link", { name: "Schedules" }).click();
  const row = page.getByRole("row", { name: /Morning report/ });
  await expect(row).toContainText("08:00 and 12:00");
  await expect(button(page, "2 run times")).toBeVisible();

  await button(page, "Pause").click();
  await confirm(page, "Pause");
  await expect(row).toContainText("Paused");
  await button(page, "Resume").click();
  await expect(row).toContainText("Active");
  await button(page, "Delete").click();
  await confirm(page, "Delete");
  await expect(page.getByText("No schedules yet")).toBeVisible();
});

test("a refused save shows the error at its field, and keeps what was typed", async ({
  page,
  server,
}) => {
  await server.deploy("report");
  await page.goto("/new-automation?workflow=report");
  await page.getByText("Cron", { exact: true }).click();
  await field(page, "Cron expression").fill("0 0 30 2 *");
  await button(page, "Save schedule").click();
  await expect(field(page, "Cron expression")).toHaveAccessibleDescription(/never/);
  await expect(field(page, "Cron expression")).toHaveValue("0 0 30 2 *");
});

test("a schedule follows an exchange's closing bell", async ({ page, server }) => {
  await server.deploy("marks");
  await page.goto("/new-automation?workflow=marks");
  await page.getByText("Market close", { exact: true }).click();
  await field(page, "Offset from the bell").fill("-15m");
  await field(page, "First day").fill(`${nextYear}-02-01`);
  await expect(page.getByRole("list", { name: "Next runs" })).toContainText("15:45 New York");
  await button(page, "Save schedule").click();
  await expect(region(page, "Settings")).toContainText("XNYS");
  await button(page, "Edit").click();
  await expect(page.getByRole("radiogroup", { name: "Follows" }).getByRole("radio")).toHaveCount(2);
});

test("a declared schedule is read-only, and can be copied", async ({ page, server }) => {
  const text =
    "# Ask finance first.\non: { schedule: { id: nightly, at: '02:00' } }\nsteps: [{ run: 'true' }]\n";
  await server.deploy("load", text);
  await page.goto("/");
  await button(page, "View settings").click();
  await expect(field(page, "Run time 1")).toBeDisabled();
  await expect(button(page, "Save schedule")).toHaveCount(0);
  await button(page, "Copy as an attached schedule").click();
  await field(page, "Run time 1").fill("03:00");
  await button(page, "Save schedule").click();
  await expect(region(page, "Settings")).toContainText("Attached to load");
  expect(await server.call("GET", "/workflows/load")).toMatchObject({
    source: text,
    triggers: [{}, {}],
  });
});

test("a new blackout moves the preview, and the timeline says why", async ({
  page,
  server,
  context,
}) => {
  const [blocked, after] = [`${nextYear}-03-05`, `${nextYear}-03-06`];
  await server.deploy("sync");
  await page.goto("/new-automation?workflow=sync");
  await pick(page, "Do not run on", "Blackout", "Blackout windows");
  await field(page, "First day").fill(blocked);
  const first = page
    .getByRole("list", { name: "Next runs" })
    .getByRole("listitem")
    .filter({ hasNotText: "Skipped" })
    .first()
    .locator("time");
  await expect(first).toHaveAttribute("datetime", new RegExp(blocked));

  const settings = await context.newPage();
  await settings.goto("/settings/blackouts");
  await button(settings, "Add a blackout window").click();
  await field(settings, "Name").fill("ERP upgrade");
  await field(settings, "First day").fill(blocked);
  await field(settings, "Last day").fill(blocked);
  await confirm(settings, "Save");
  await expect(settings.getByRole("checkbox", { name: "ERP upgrade is on" })).toBeChecked();
  await settings.close();
  await expect(first).toHaveAttribute("datetime", new RegExp(after));

  await button(page, "Save schedule").click();
  await expect(region(page, "Settings")).toBeVisible();
  await page.goto(`/timeline?day=${blocked}`);
  await page.locator("[data-tip][data-kind=skipped]").click();
  await expect(page.getByRole("dialog")).toContainText("ERP upgrade");
  await expectAccessible(page);
});

test("a disabled schedule's badge leads to Reactivate", async ({ page, server }) => {
  await server.deploy(
    "flaky",
    "policy: { disable_after: 1 }\non: { schedule: { at: '02:00' } }\nsteps: [{ run: 'false' }]",
  );
  await page.goto("/");
  await button(page, "Run now").click();
  await page.getByRole("link", { name: "Disabled" }).click();
  await button(page, "Reactivate").click();
  await expect(page.getByText("Active", { exact: true })).toBeVisible();
  await page.getByRole("link", { name: /Inbox/ }).click();
  await button(page, "Mark all read").click();
  await expect(page.getByRole("link", { name: "Inbox", exact: true })).toBeVisible();
});

test("a webhook and a monitor are attached", async ({ page, server }) => {
  await server.deploy("orders");
  await server.call("PUT", "/secrets/HOOK", { value: "only for this test" });
  await page.goto("/workflows/orders/automations");
  await button(page, "Webhook").click();
  await field(page, "Id").fill("paid");
  await pick(page, "Secret", "HO", "HOOK");
  await button(page, "Save webhook").click();
  await expect(region(page, "Address")).toContainText("/hooks/orders/paid");

  await page.goto("/workflows/orders/automations");
  await button(page, "Monitor").click();
  await page.getByText("Run a script").click();
  await field(page, "Script").fill("echo full");
  await field(page, "Start a run when").fill("output == 'full'");
  await button(page, "Save monitor").click();
  await expect(region(page, "Settings")).toContainText("echo full");
});

test("a schedule keeps the workflow's caps, unless a 0 is typed", async ({ page, server }) => {
  const budget = "policy: { budget: { cost: 0.5, output_tokens: 7 } }";
  await server.deploy("report", `${budget}\nsteps: [{ run: 'true' }]`);
  const path = "/workflows/report/triggers/daily";
  await server.call("PUT", path, { at: "08:00", name: "Daily" });
  await page.goto(path);
  await button(page, "Edit").click();
  await page.getByRole("tab", { name: "Guardrails" }).click();
  await field(page, "Cost").press("ArrowDown");
  await field(page, "Input tokens").fill("99");
  await field(page, "Output tokens").fill("0");
  await button(page, "Save schedule").click();
  await expect(region(page, "Settings")).toContainText("$0.50");
  const saved = await server.call<Schemas["TriggerDetail"]>("GET", path);
  expect(saved.definition.policy).toEqual({ budget: { input_tokens: 99, output_tokens: 0 } });
  expect(saved.effective_policy).toEqual({ budget: { input_tokens: 99, cost: 0.5 } });
});

test("the form shows the server's defaults, under the workflow's policy", async ({
  page,
  server,
}) => {
  await server.deploy("sync", "policy: { retries: 3 }\nsteps: [{ run: 'true' }]");
  const open = (kind: string, tab: string) =>
    page.goto(`/new-automation?workflow=sync&kind=${kind}&tab=${tab}`);
  await open("schedule", "cadence");
  await expect(field(page, "Missed starts, as after downtime")).toHaveValue("once");
  await page.getByText("Market close", { exact: true }).click();
  await expect(field(page, "Missed starts, as after downtime")).toHaveValue("skip");
  await open("schedule", "concurrency");
  await expect(field(page, "While an earlier run is active")).toHaveValue("skip");
  await open("webhook", "concurrency");
  await expect(field(page, "While an earlier run is active")).toHaveValue("queue");
  await expect(field(page, "Parallel steps")).toHaveAttribute("placeholder", "4");
  await open("schedule", "guardrails");
  await expect(page.getByRole("switch", { name: "Schema gating" })).toBeChecked();
  await open("after", "after");
  const statuses = page.getByRole("group", { name: "Ends as" });
  await expect(statuses).toContainText("Timed out");
  await expect(statuses).not.toContainText("Running");

  // The page has no defaults of its own: it shows whatever the server says.
  await page.route(/trigger-options/, (route) =>
    route.fulfill({
      json: {
        defaults: { fire: "always", verify: "bearer" },
        policy_defaults: { retries: 9, retry_delay: "7s" },
        ended_statuses: [],
      },
    }),
  );
  await open("schedule", "resilience");
  await expect(field(page, "First delay")).toHaveAttribute("placeholder", "7");
  await expect(field(page, "Retries")).toHaveAttribute("placeholder", "3");
  await open("webhook", "webhook");
  await expect(field(page, "Senders prove it with")).toHaveValue("bearer");
  await open("monitor", "signal");
  await expect(field(page, "Start")).toHaveValue("always");
});
