/** The timeline and the overview tell the truth, and lead to the runs that they count. */

import { expect } from "@playwright/test";
import { button, dayAhead, expectAccessible, field, region, test } from "./harness";

const workflow = (schedule: string, step = "true") =>
  `on: { schedule: { id: main, ${schedule} } }\nsteps: [{ run: '${step}' }]`;

test("a click on a holiday asks about the schedule's own day", async ({ page, server }) => {
  const calendar = "calendar: { skip_on: us_public_holidays }";
  await server.deploy("ny", workflow(`at: '20:00', timezone: America/New_York, ${calendar}`));
  const christmas = `${new Date().getFullYear() + 1}-12-25`;
  await page.goto(`/timeline?day=${christmas}`);
  const asked = page.getByRole("dialog").getByLabel("Day", { exact: true });
  const band = page.locator("[data-kind=holiday][data-tip^='Christmas Day\\a']");
  // In Helsinki, the end of that band is on the 26th.
  const { width } = (await band.boundingBox())!;
  await band.click({ position: { x: width - 3, y: 42 } });
  await expect(page.getByRole("dialog")).toContainText(/will not run on \w+ 25 Dec.*Christmas/);
  await expect(asked).toHaveValue(christmas);

  await page.keyboard.press("Escape");
  await page.locator("[data-kind=skipped][data-tip*='Christmas Day']").last().click();
  await expect(asked).toHaveValue(christmas);
  await button(page, "Day after").click();
  await expect(asked).toHaveValue(christmas.replace(/25$/, "26"));
});

test("a failed backfill is drawn, and See them lists it", async ({ page, server }) => {
  const schedule = `at: '12:00', start: ${dayAhead(-50)}, end: ${dayAhead(-49)}`;
  await server.deploy("old", workflow(schedule, "exit 1"));
  const from = `${dayAhead(-50)}T00:00:00Z`;
  await server.call("POST", "/workflows/old/triggers/main/backfill", { from });
  await expect.poll(() => server.runs("status=failed")).toHaveLength(2);
  await page.goto("/");
  await page.getByRole("link", { name: "See them" }).click();
  await expect(region(page, "All runs").getByRole("link", { name: /old #/ })).toHaveCount(2);

  await page.goto(`/timeline?day=${dayAhead(-50)}`);
  await expect(page.locator("[data-kind=replay]")).toHaveCount(2);
  await page.locator("[data-kind=replay]").first().click();
  await expect(region(page, "What happened")).toContainText(/Failed.*Backfill/);
});

test("pauses are drawn, and are not counted as active", async ({ page, server }) => {
  for (const name of ["one", "two"]) await server.deploy(name, workflow("at: '12:00'"));
  await server.call("PUT", "/workflows/two/triggers/next?kind=after", { workflow: "one" });
  await page.goto("/");
  await expect(page.getByRole("main")).toContainText("Active schedules20 paused");
  await server.call("POST", "/workflows/one/triggers/main/pause", { why: "Audit" });
  await server.call("POST", "/workflows/two/pause");
  await expect(page.getByRole("main")).toContainText("Active schedules02 paused");
  await page.goto("/timeline");
  await expect(page.locator("[data-kind=paused][data-tip]")).toHaveText([
    "Paused by token:admin: Audit",
    "Workflow paused by token:admin",
  ]);
  await expectAccessible(page);
});

test("a failure in a busy row can be opened", async ({ page, server }) => {
  await server.deploy("busy", workflow("every: 5m", "exit 1"));
  const { id } = await server.call<{ id: number }>("POST", "/workflows/busy/triggers/main/run");
  await server.reaches(id, "failed");
  await page.goto("/timeline");
  await page.locator("[data-statuses*=failed]").first().click();
  await page.getByRole("link", { name: `Run ${id}`, exact: true }).click();
  await expect(page.getByRole("heading", { name: `busy #${id}` })).toBeVisible();
});

test("next runs and a window's state keep up with the clock", async ({ page, server }) => {
  await server.deploy("tick", workflow("every: 2s"));
  await page.goto("/workflows/tick/triggers/main");
  const next = page.getByRole("list", { name: "Next runs" }).locator("time").first();
  const first = (await next.getAttribute("datetime"))!;
  await expect(next).not.toHaveAttribute("datetime", first);
  await server.call("POST", "/workflows/tick/pause");
  await server.call("POST", "/workflows/tick/triggers/main/pause");

  // With the event stream silent, only the page's own polling can show the change.
  const window = (hours: string) => ({ time_zone: "UTC", regular_hours: hours });
  await server.call("PUT", "/workflows/tick/run-window", window("daily 00:00-24:00"));
  await page.route("**/events", () => {});
  await page.goto("/workflows/tick");
  await expect(region(page, "Run window")).toContainText("Active now");
  const later = String((new Date().getUTCHours() + 12) % 24).padStart(2, "0");
  await server.call("PUT", "/workflows/tick/run-window", window(`daily ${later}:00-${later}:30`));
  await expect(region(page, "Run window")).toContainText("Opens", { timeout: 30_000 });
});

test("an edited schedule still says why an earlier slot did not run", async ({ page, server }) => {
  const path = "/workflows/tick/triggers/main";
  await server.deploy("tick");
  await server.call("POST", "/blackout-windows", {
    name: "Freeze",
    from: dayAhead(-1),
    to: dayAhead(1),
  });
  await server.call("PUT", path, { every: "1s", calendar: { skip_on: ["tenant_blackouts"] } });
  const slot = new Date(Math.floor(Date.now() / 1000 + 1) * 1000);
  await expect.poll(() => Date.now()).toBeGreaterThan(+slot);
  await page.goto(`${path}/edit`);
  await page.getByText("Cron", { exact: true }).click();
  await field(page, "Cron expression").fill("5 4 29 2 *");
  await button(page, "Save schedule").click();
  await expect(region(page, "Settings")).toContainText("5 4 29 2 *");
  await page.goto(`${path}?why=tick/main&at=${slot.toJSON()}`);
  await expect(page.getByRole("dialog")).toContainText("Freeze");
  await expect(page.getByRole("dialog")).toContainText("these were its rules then");
});
