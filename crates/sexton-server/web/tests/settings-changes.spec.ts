/** Changing settings as a team: no save undoes another, and every change can be found and undone. */

import { expect, type Page } from "@playwright/test";
import type { Got, Schemas } from "@/api/types";
import { button, confirm, expectAccessible, field, region, test } from "./harness";

const inRow = (page: Page, row: string | RegExp, name: string) =>
  page.getByRole("row", { name: row }).getByRole("button", { name, exact: true });

test("saving a role does not enable somebody who has just been disabled", async ({
  page,
  server,
}) => {
  const { person } = await server.call<Schemas["Invitation"]>("POST", "/people", {
    name: "leaver",
    role: "viewer",
  });
  await page.goto("/settings/people");
  await inRow(page, /leaver/, "Edit").click();
  await field(page, "Role").selectOption("editor");
  await server.call("PATCH", `/people/${person.id}`, { disabled: true });
  await expect(page.getByRole("dialog")).toContainText("Disabled was no, and is now yes");
  await button(page, "Save").click();
  await expect(page.getByRole("alert")).toContainText("Not saved");
  await expectAccessible(page);
  await button(page, "Add my changes to theirs").click();
  await confirm(page, "Save");
  expect((await server.call<Got<"/people">>("GET", "/people?name=leaver")).items).toMatchObject([
    { role: "editor", disabled: true },
  ]);
});

test("the server refuses a stale save that the page has not heard of", async ({ page, server }) => {
  await server.call("PUT", "/allowances", { cost: 50 });
  await page.route("**/events", (route) => route.abort());
  await page.goto("/settings/allowances");
  await button(page, "Edit").click();
  await field(page, "Cost").fill("60");
  await server.call("PUT", "/allowances", { cost: 10 });
  await button(page, "Save").click();
  await expect(page.getByRole("alert")).toContainText(
    "Cost was 50, and is now 10. Your change would replace theirs.",
  );
  await button(page, "Discard my changes").click();
  await expect(field(page, "Cost")).toHaveValue("10");
});

test("Add never replaces", async ({ page, server }) => {
  await server.call("PUT", "/calendars/finland", "2040-12-06 Independence Day");
  await server.call("POST", "/closures", { exchange: "XNYS", date: "2040-03-05", name: "Storm" });
  await server.call("PUT", "/allowances", { cost: 50 });
  const lists = () =>
    Promise.all(
      ["/calendar-data", "/models", "/allowances"].map((path) => server.call("GET", path)),
    );
  const before = await lists();
  const free = { "A million input tokens": "0", "A million output tokens": "0" };
  for (const [tab, noun, fields] of [
    ["calendars", "a calendar", { Name: "finland ", Dates: "2040-01-02" }],
    ["calendars", "a closure", { Why: "Strike", Day: "2040-03-05" }],
    ["models", "a price", { Model: "gpt-5-mini", ...free }],
    ["allowances", "an allowance", { Cost: "5" }],
  ] as const) {
    await page.goto(`/settings/${tab}`);
    await button(page, `Add ${noun}`).click();
    if (noun === "a price") await field(page, "Provider").selectOption("openai");
    for (const [label, value] of Object.entries(fields)) await field(page, label).fill(value);
    await button(page, "Save").click();
    await expect(page.getByRole("alert")).toContainText("exists already");
  }
  expect(await lists()).toEqual(before);
});

test("a stored key and a price are removed", async ({ page, server }) => {
  const prices = { "gpt-5-mini": { input: 77, output: 99 } };
  await server.call("PUT", "/providers/openai", { api_key: "key", prices });
  await page.goto("/settings/models?search=gpt-5-mini");
  const provider = region(page, "Model providers").getByRole("row", { name: /^openai/ });
  await provider.getByRole("button", { name: "Edit" }).click();
  await field(page, "Remove the stored API key").check();
  await confirm(page, "Save");
  await expect(provider).toContainText("Not ready");

  await inRow(page, /\$77/, "Delete").click();
  await confirm(page, "Delete");
  await expect(region(page, "Prices")).not.toContainText("Your price");
  await expect(region(page, "Prices")).toContainText("openai/gpt-5-mini");
});

test("the only admin chooses a new password, and stays in", async ({ page }) => {
  await page.goto("/settings/people");
  await button(page, "Choose a new password").click();
  await confirm(page, "Choose a new password");
  await field(page, "New password").fill("another long password");
  await button(page, "Continue").click();
  await expect(page.getByRole("button", { name: "admin Admin" })).toBeVisible();
});

test("the audit log names things, and is searched by action", async ({ page, server }) => {
  await server.call("POST", "/blackout-windows", { name: "Fridays", weekdays: ["fri"] });
  await server.call("DELETE", "/blackout-windows/1");
  await page.goto("/settings/audit");
  await field(page, "Search actions").fill("delete a");
  const rows = region(page, "Audit log").locator("tbody tr");
  await expect(rows).toHaveText([/Delete a blackout windowFridays$/]);
});

test("a message that is queued while the page is open appears", async ({ page, server }) => {
  await page.route("**/events", (route) => route.abort());
  await page.goto("/settings/targets");
  const messages = region(page, "Undelivered messages");
  await expect(messages).toContainText("No message is waiting");
  await server.deploy("payroll", "policy: { alert: [missing] }\nsteps: [{ run: 'false' }]");
  await server.submit("payroll");
  await expect(messages).toContainText("payroll failed");
});
