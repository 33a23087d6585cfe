import { expect } from "@playwright/test";
import { button, confirm, expectAccessible, field, test } from "./harness";
import { retype } from "./yaml";

test("a workflow is edited with completion, deployed after a preview, and rolled back", async ({
  page,
  server,
}) => {
  await server.deploy("report", "steps: [{ run: 'true' }]\n");
  await page.goto("/workflows/report/editor");
  const editor = page.getByRole("textbox", { name: "Workflow YAML" });
  await editor.press("Control+End");
  await editor.pressSequentially("on: { sched");
  await page.getByRole("option", { name: "schedule" }).click();
  await editor.pressSequentially("{ at: '25:00' } }");
  await expect(page.getByRole("alert")).toContainText("25:00");
  await expect(page.locator(".cm-lintRange-error")).toHaveText(/25:00/);
  await page.reload();
  await expect(editor).toContainText("25:00");

  await retype(page, "steps: [{ run: 'true' }]\non: { schedule: { at: '05:00' } }\n");
  await button(page, "Save draft").click();
  await expect(page.getByText("The draft, revision 2.")).toBeVisible();
  await button(page, "Deploy").click();
  await expect(page.getByRole("dialog")).toContainText("Added");
  await confirm(page, "Deploy");
  await page.getByRole("link", { name: "Versions" }).click();
  await expect(page.locator(".cm-changedLine").first()).toContainText("05:00");
  await expectAccessible(page);
  await button(page, "Roll back").click();
  await expect(page.getByRole("dialog")).toContainText("Removed");
  await confirm(page, "Roll back");
  expect(await server.call("GET", "/workflows/report")).toMatchObject({ version: 1, triggers: [] });
  await expect(page.getByRole("row", { name: /^2 / })).toContainText("by admin");
  await expect(page.getByRole("row", { name: /^1 / })).toContainText(
    "Rolled back to it from version 2 by admin",
  );
});

test("an edit does not silently replace one made elsewhere", async ({ page, server }) => {
  await server.deploy("report");
  await page.goto("/workflows/report/editor");
  await retype(page, "steps: [{ run: echo mine }]");
  await server.deploy("report", "steps: [{ run: echo theirs }]");
  await button(page, "Save mine over it").click();
  await expect
    .poll(() => server.call("GET", "/workflows/report"))
    .toMatchObject({ source: "steps: [{ run: echo mine }]" });
  await expect(button(page, "Save draft")).toBeDisabled();
});

test("a file is imported as a new workflow, then forked and exported", async ({ page }) => {
  const text = "# Hyvää päivää\nsteps: [{ run: 'true' }]\n";
  await page.goto("/new-workflow");
  await page.locator("input[type=file]").setInputFiles({
    name: "day end.yaml",
    mimeType: "text/plain",
    buffer: Buffer.from(`\ufeff${text}`, "utf16le"),
  });
  await expect(field(page, "Name")).toHaveValue("day end");
  await button(page, "Create").click();
  await page.getByRole("link", { name: "General" }).click();
  await button(page, "Fork").click();
  await confirm(page, "Fork");
  await expect(page.getByRole("heading", { name: "day end-copy" })).toBeVisible();
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    button(page, "Export").click(),
  ]);
  expect((await (await download.createReadStream()).toArray()).join("")).toContain(
    "# Hyvää päivää",
  );
});
