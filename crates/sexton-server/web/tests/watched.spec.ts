import { expect } from "@playwright/test";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { button, expectAccessible, test } from "./harness";

const TEXT = "steps: [{ run: 'true' }]\n";

test.use({ watched: { "report.yaml": TEXT, "other.yaml": TEXT } });

test("a workflow's page says what a missing file means, until it is back", async ({
  page,
  server,
}) => {
  const path = (name: string) => join(server.folder, "workflows", `${name}.yaml`);
  await page.goto("/workflows/report");
  await expect(page.getByText("Version 1")).toBeVisible();
  rmSync(path("report"));
  await expect(page.getByRole("alert")).toContainText(/starts no runs.*it is undeployed/);
  await expectAccessible(page);
  rmSync(path("other"));
  await expect(page.getByRole("alert")).toContainText("The whole watched folder is empty");
  writeFileSync(path("report"), TEXT);
  await expect(page.getByRole("alert")).toBeHidden();
});

test("a watched workflow offers no Delete, and its schedule says when the file is missing", async ({
  page,
  server,
}) => {
  await page.goto("/workflows/report");
  await expect(page.getByText("first delete its file")).toBeVisible();
  await expect(button(page, "Delete")).toHaveCount(0);
  await server.call("PUT", "/workflows/report/triggers/daily", { at: "09:00" });
  await page.goto("/");
  await expect(page.getByRole("row", { name: /report/ })).toContainText("Active");
  rmSync(join(server.folder, "workflows", "report.yaml"));
  await page.getByRole("link", { name: "File missing" }).click();
  await expect(page.getByRole("alert")).toContainText("watched file is missing");
  await button(page, "Open the workflow").click();
  await expect(button(page, "Delete")).toBeVisible();
});
