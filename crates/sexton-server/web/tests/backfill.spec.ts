import { expect } from "@playwright/test";
import type { Run } from "@/api/types";
import { button, confirm, expectAccessible, field, test } from "./harness";

const TEXT = `
on: { schedule: { id: evening, at: "20:00", timezone: America/Los_Angeles } }
steps: [{ run: "true" }]`;

test.beforeEach(async ({ page, server }) => {
  await server.deploy("close", TEXT);
  await page.goto("/workflows/close/triggers/evening");
  await button(page, "Backfill").click();
  await field(page, "First day").fill("2025-12-15");
});

test("a backfill runs the schedule's own day, not the browser's", async ({ page, server }) => {
  const dialog = page.getByRole("dialog");
  await field(page, "Last day").fill("2025-12-15");
  await expect(dialog).toContainText("This makes 1 run.");
  await expect(dialog).toContainText("Mon 20:00 Los Angeles");
  await expectAccessible(page);
  await confirm(page, "Start");
  await expect(page.getByRole("row", { name: /Backfill/ })).toContainText("Succeeded");
  const { items } = await server.call<{ items: Run[] }>("GET", "/runs?until=2026-01-01");
  expect(items.map((run) => run.scheduled_for)).toEqual(["2025-12-16T04:00:00Z"]);

  await button(page, "Backfill").click();
  await field(page, "First day").fill("2025-12-14");
  await field(page, "Last day").fill("2025-12-16");
  await expect(dialog).toContainText("This makes 3 runs. 1 of those slots");
});

test("a backfill is stopped", async ({ page, server }) => {
  await server.call("POST", "/workflows/close/pause");
  await field(page, "Last day").fill("2025-12-24");
  await confirm(page, "Start");
  await page.getByRole("button", { name: /Stop the backfill \(\d of 10\)/ }).click();
  await expect(button(page, "Backfill")).toBeVisible();
  expect(await server.call("GET", "/workflows/close/triggers/evening")).toMatchObject({
    backfill: null,
  });
});

test("a backfill says what it starts in turn, and can leave that out", async ({ page, server }) => {
  await server.deploy("close", TEXT.replace('run: "true"', 'id: pay, retry: false, run: "true"'));
  await server.deploy("report", "on: { after: { workflow: close } }\nsteps: [{ run: 'true' }]");
  const dialog = page.getByRole("dialog");
  await field(page, "Last day").fill("2025-12-15");
  await expect(dialog).toContainText("will start these in turn: report");
  await dialog.getByRole("switch", { name: "Start no other workflows" }).check();
  await confirm(page, "Start");
  await expect(page.getByRole("row", { name: /Backfill/ })).toContainText("Succeeded");
  expect(await server.runs("workflow=report")).toEqual([]);

  await button(page, "Backfill").click();
  await field(page, "First day").fill("2025-12-15");
  await field(page, "Last day").fill("2025-12-15");
  await button(page, "Start").click();
  await expect(dialog.getByRole("alert")).toContainText("retry: false");
  await field(page, "Repeat pay").check();
  await confirm(page, "Start");
  await expect.poll(() => server.runs("workflow=report")).toHaveLength(1);
});
