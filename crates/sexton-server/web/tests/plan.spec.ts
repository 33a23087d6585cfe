import { expect, type Page } from "@playwright/test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  button,
  confirm,
  dayAhead,
  expectAccessible,
  field,
  pick,
  region,
  test,
  type Server,
} from "./harness";

const lane = (page: Page, workflow: string) =>
  page.getByRole("button", { name: new RegExp(`^${workflow} `) });

const NIGHTLY = `
on: { schedule: { at: "12:00", timezone: UTC } }
steps: [{ run: "true" }]`;
const REPORT = `
timezone: UTC
on: { after: { id: both, all: [prices, positions] } }
policy: { deadline: "13:00" }
steps: [{ run: "true" }]`;

async function deployBatch(server: Server) {
  await server.deploy("prices", NIGHTLY);
  await server.deploy("positions", NIGHTLY);
  await server.deploy("report", REPORT);
  await server.deploy("other", `project: side${NIGHTLY}`);
}

test.describe("in Tokyo", () => {
  test.use({ timezoneId: "Asia/Tokyo" });

  test("the plan shows a chain, and what a delay would do to it", async ({ page, server }) => {
    await deployBatch(server);
    await page.goto(`/plan?date=${dayAhead(1)}`);
    await button(page, "Later").click();
    await expect(page).toHaveURL(new RegExp(`date=${dayAhead(2)}`));
    await expect(lane(page, "report")).toContainText("On track");
    await expect(lane(page, "report")).toContainText("Expected by 21:00");
    await expect(lane(page, "report")).toContainText("After prices, positions");

    await button(page, "What if…").click();
    await field(page, "Workflow").fill("pri");
    await page.getByRole("option", { name: "prices" }).click();
    await field(page, "Takes longer by").fill("90");
    await confirm(page, "Show");
    await page.reload();
    await expect(page.getByText("prices took 90m longer")).toBeVisible();
    await expect(lane(page, "report")).toContainText("At risk");
    await expect(lane(page, "report")).toContainText("Expected by 22:30");
    await expect(lane(page, "prices")).toContainText("On a critical path");
    await expect(lane(page, "positions")).not.toContainText("On a critical path");
    await expect(region(page, "Needs attention")).toContainText("report due 22:00");
    await expectAccessible(page);

    await lane(page, "report").press("Enter");
    await expect(region(page, "Deadline")).toContainText("30 min late");
    await expect(region(page, "Deadline")).toContainText("prices → report");
    await expectAccessible(page);
    await page.keyboard.press("Escape");
    await expect(lane(page, "report")).toBeFocused();

    await button(page, "Show the real plan").click();
    await expect(lane(page, "report")).toContainText("On track");
    await field(page, "Project").selectOption("side");
    await expect(lane(page, "report")).toBeHidden();
    await expect(lane(page, "other")).toBeVisible();
  });
});

test("a failure endangers a deadline, and is repaired from the plan", async ({ page, server }) => {
  const feed = join(server.folder, "feed");
  await server.deploy(
    "prices",
    `
on: { schedule: { once: "${new Date(Date.now() + 6000).toJSON().slice(0, 19)}Z" } }
policy: { retries: 0, step_attempts: 1 }
steps: [{ id: fetch, run: "cat ${feed}" }]`,
  );
  await server.deploy(
    "report",
    `
on: { after: { workflow: prices } }
policy: { deadline: { within: 2h } }
steps: [{ run: "true" }]`,
  );
  await page.emulateMedia({ colorScheme: "dark" });
  await page.setViewportSize({ width: 390, height: 800 });
  await page.goto("/");
  const warning = region(page, "Deadlines that need attention");
  await expect(warning).toContainText("At risk", { timeout: 90_000 });
  await page.goto("/inbox");
  await page.getByRole("link", { name: /report may miss its deadline/ }).click();
  await expect(page).toHaveURL(/date=\d{4}-\d\d-\d\d/);
  await expect(region(page, "Deadline")).toContainText("of prices ended failed");
  await page.keyboard.press("Escape");
  await expect(lane(page, "report")).toContainText("Cannot start");
  await expectAccessible(page);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);

  writeFileSync(feed, "");
  await button(page, "Repair…").click();
  await confirm(page, "Start the repair");
  await expect(lane(page, "report")).toContainText("Met");
  await expect(region(page, "Needs attention")).toBeHidden();
});

test("a missed deadline needs attention until its run succeeds", async ({ page, server }) => {
  await server.deploy(
    "report",
    `
on: { schedule: { once: "${new Date(Date.now() + 6000).toJSON().slice(0, 19)}Z" } }
policy: { deadline: { within: 1s } }
steps: [{ run: "${server.hold()}" }]`,
  );
  await page.goto("/");
  const warning = region(page, "Deadlines that need attention");
  await expect(warning).toContainText("Deadline missed", { timeout: 90_000 });
  await warning.getByRole("link", { name: "report", exact: true }).click();
  await expect(region(page, "Deadline")).toContainText("Deadline missed");
  await page.keyboard.press("Escape");
  await expect(region(page, "Needs attention")).toContainText("report #1");
  await expectAccessible(page);

  server.release();
  await expect(region(page, "Needs attention")).toBeHidden();
  await expect(lane(page, "report")).toContainText(/Deadline missed.*Succeeded/);
});

test("a large plan is drawn in parts, and a search finds a whole chain", async ({
  page,
  server,
}) => {
  for (let index = 0; index < 70; index++) await server.deploy(`filler-${index}`, NIGHTLY);
  await deployBatch(server);
  await page.goto(`/plan?date=${dayAhead(1)}`);
  await expect(lane(page, "report")).toBeVisible();
  await expect(lane(page, "filler-\\d+")).not.toHaveCount(70);
  await button(page, "Show more").click();
  await expect(lane(page, "filler-\\d+")).toHaveCount(70);
  await page.getByRole("searchbox").fill("prices");
  await expect(lane(page, "filler-\\d+")).toHaveCount(0);
  await expect(lane(page, "positions")).toBeVisible();
});

test("a join with a deadline is made in the form, and says what it waits for", async ({
  page,
  server,
}) => {
  for (const name of ["prices", "positions", "report"]) await server.deploy(name);
  await page.goto("/new-automation?workflow=report&kind=after");
  await page.getByText("When several have succeeded").click();
  await pick(page, "After all of", "pri", "prices");
  await pick(page, "After all of", "pos", "positions");
  await page.getByRole("tab", { name: "Guardrails" }).click();
  await page.getByText("By a time of day").click();
  await field(page, "Time").fill("06:30");
  await field(page, "Days after the run’s date").fill("1");
  await expectAccessible(page);
  await button(page, "Save follow-up").click();
  await expect(region(page, "Settings")).toContainText("prices, positions");
  const id = new URL(page.url()).pathname.split("/").at(-1)!;
  expect(await server.call("GET", `/workflows/report/triggers/${id}`)).toMatchObject({
    definition: { all: ["prices", "positions"], policy: { deadline: { at: "06:30", days: 1 } } },
  });

  await server.call("POST", "/workflows/prices/runs", { date: "2025-12-15" });
  await button(page, "Why did it run, or not?").click();
  await field(page, "Day").fill("2025-12-15");
  await expect(page.getByRole("dialog")).toContainText("still waits for positions");
  await expect(region(page, "What the join needs")).toContainText("prices #1");
});
