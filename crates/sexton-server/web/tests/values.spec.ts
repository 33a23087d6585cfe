/** Variables, and a workflow's saved state. */

import { expect } from "@playwright/test";
import { button, confirm, expectAccessible, field, region, signIn, test } from "./harness";

type Values = { items: { value: unknown }[] };

test("variables are added, changed and deleted, and no save undoes another", async ({
  page,
  server,
}) => {
  const values = async () =>
    (await server.call<Values>("GET", "/vars")).items.map(({ value }) => value);
  const rows = region(page, "Variables").locator("tbody tr");
  await server.call("PUT", "/vars/HOST", { value: "db" });
  await page.goto("/settings/variables");
  await button(page, "Add a variable").click();
  await field(page, "Name").fill("HOST");
  await field(page, "Value").fill(" <b>007</b>");
  await button(page, "Save").click();
  await expect(page.getByRole("dialog")).toContainText("exists already");
  await field(page, "Project").fill("finance");
  await page.getByRole("option", { name: /finance/ }).click();
  await confirm(page, "Save");
  expect(await values()).toEqual(["db", " <b>007</b>"]);
  await expect(rows).toContainText(["All projects", "<b>007</b>finance"]);
  await expectAccessible(page);

  await button(page, "Edit").first().click();
  await field(page, "Value").fill("");
  await server.call("PUT", "/vars/HOST", { value: "theirs" });
  await button(page, "Save").click();
  await expect(page.getByRole("dialog")).toContainText("was db, and is now theirs");
  expect((await values())[0]).toBe("theirs");
  await button(page, "Add my changes to theirs").click();
  await confirm(page, "Save");
  await button(page, "Delete").last().click();
  await confirm(page, "Delete");
  expect(await values()).toEqual([""]);

  await signIn(page, server, "editor");
  await page.reload();
  await expect(rows).toContainText(["HOST"]);
  await expect(region(page, "Variables").getByRole("button")).toHaveCount(0);
});

test("saved state is shown, set and cleared, and never over a run's save unseen", async ({
  page,
  server,
}) => {
  const values = async () =>
    (await server.call<Values>("GET", "/workflows/sync/state")).items.map(({ value }) => value);
  const save = async (mark: string) =>
    server.reaches(await server.submit("sync", { mark }), "succeeded");
  await server.deploy(
    "sync",
    `inputs: { mark: { type: string } }\nsteps: [{ run: "true", save: { mark: "{{ inputs.mark }}" } }]`,
  );
  await save("007");
  await page.goto("/workflows/sync/state");
  const rows = region(page, "Saved state").locator("tbody tr");
  await expect(rows).toHaveText([/mark"007".* by run #1/]);
  await expectAccessible(page);

  await button(page, "Edit").click();
  await field(page, "Value").fill("5");
  await save("008");
  await button(page, "Save").click();
  await expect(page.getByRole("dialog")).toContainText("was 007, and is now 008");
  await button(page, "Add my changes to theirs").click();
  await confirm(page, "Save");
  expect(await values()).toEqual(["5"]);

  await button(page, "Add a value").click();
  await field(page, "Name").fill("mark");
  await field(page, "Type").selectOption("json");
  await field(page, "Value").fill("12a");
  await button(page, "Save").click();
  await expect(page.getByRole("dialog")).toContainText("This is not JSON");
  await field(page, "Value").fill("1234567890123456789");
  await button(page, "Save").click();
  await expect(page.getByRole("dialog")).toContainText("exists already");
  await field(page, "Name").fill("offset");
  await confirm(page, "Save");
  await expect(rows).toHaveText([/mark"5".* by admin/, /offset1234567890123456789/]);

  await button(page, "Delete").last().click();
  await confirm(page, "Delete");
  expect(await values()).toEqual(["5"]);
});
