import { expect } from "@playwright/test";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expectAccessible, test } from "./harness";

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
