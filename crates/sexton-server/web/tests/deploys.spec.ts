import { expect } from "@playwright/test";
import type { WorkflowDetail } from "@/api/types";
import { button, confirm, expectAccessible, test } from "./harness";
import { retype } from "./yaml";

const saying = (word: string) => `steps: [{ run: echo ${word} }]\n`;

test("Deploy ships neither less than the editor shows, nor a colleague's newer save", async ({
  page,
  server,
}) => {
  const dialog = page.getByRole("dialog");
  await server.deploy("pay", saying("old"));
  await page.goto("/workflows/pay/editor");
  await retype(page, saying("mine"));
  await button(page, "Deploy").click();
  await expect(dialog).toContainText("Your edit is not saved");
  await dialog.getByRole("button", { name: "Save draft" }).click();
  await expect(dialog).toContainText("Deploy revision 2 of pay");
  await expect(dialog.locator(".cm-changedLine")).toContainText("echo mine");
  await expectAccessible(page);

  await server.call("PUT", "/workflows/pay", saying("theirs"));
  await expect(dialog).toContainText("token:admin has saved revision 3");
  await expect(dialog.getByRole("button", { name: "Deploy" })).toBeDisabled();
  await expect(dialog).not.toContainText("echo theirs");
  await button(page, "Review again").click();
  await expect(dialog.locator(".cm-changedLine")).toContainText("echo theirs");

  // A save that arrives between the click and the server is refused there.
  await page.route("**/deploy", async (route) => {
    await server.call("PUT", "/workflows/pay", saying("last"));
    await route.continue();
  });
  await dialog.getByRole("button", { name: "Deploy" }).click();
  await expect(page.getByText("it is now at revision 4")).toBeVisible();
  expect(await server.call("GET", "/workflows/pay")).toMatchObject({ version: 1 });
});

test("Deploy names the triggers that it stops and the runs that it cancels", async ({
  page,
  server,
}) => {
  await server.deploy("pay", `on: { webhook: { id: paid, secret: HOOK } }\n${saying("old")}`);
  await server.call("PUT", "/workflows/pay/triggers/daily", { name: "Daily", once: "2049-01-01" });
  await server.call("POST", "/workflows/pay/pause");
  await server.call("POST", "/workflows/pay/triggers/paid/run");
  await server.call(
    "PUT",
    "/workflows/pay",
    `inputs: { desk: { type: string } }\n${saying("old")}`,
  );
  await page.goto("/workflows/pay");
  await button(page, "Deploy").click();
  const dialog = page.getByRole("dialog");
  await expect(dialog).toContainText(
    "The webhook paid is removed, and its waiting run is canceled.",
  );
  await expect(dialog).toContainText("The attached schedule Daily will start no runs");
});

test.describe("a draft and the live run window", () => {
  const hours = { time_zone: "UTC", regular_hours: ["daily 00:00-24:00"] };
  const closed = {
    ...hours,
    special_hours: [{ start_date: "2020-01-01", end_date: "2049-01-01", active: false }],
  };
  const text = (word: string, window: object = hours) =>
    `run_window: ${JSON.stringify(window)}\n${saying(word)}`;

  test("an edit of a step keeps a date that a colleague has closed meanwhile", async ({
    page,
    server,
  }) => {
    await server.deploy("pay", text("old"));
    await page.goto("/workflows/pay/editor");
    await retype(page, text("mine"));
    await server.call("PUT", "/workflows/pay/run-window", closed);
    const held = await server.submit("pay");
    await button(page, "Save draft").click();
    await expect(page.getByText("The draft, revision 2.")).toBeVisible();
    const saved = await server.call<WorkflowDetail>("GET", "/workflows/pay");
    expect(saved.source).toContain("echo mine");
    expect(saved.run_window?.special_hours).toHaveLength(1);
    await server.reaches(held, "paused");
  });

  test("Deploy's diff leaves out the window, which a deploy does not change", async ({
    page,
    server,
  }) => {
    await server.deploy("pay", saying("old"));
    await server.call("PUT", "/workflows/pay", text("new"));
    await page.goto("/workflows/pay");
    await button(page, "Deploy").click();
    const dialog = page.getByRole("dialog");
    await expect(dialog.locator(".cm-changedLine")).toContainText("echo new");
    await expect(dialog).not.toContainText("run_window");
  });

  test("changing or deleting run_window is confirmed first, and then done", async ({
    page,
    server,
  }) => {
    const dialog = page.getByRole("dialog");
    const live = async () =>
      (await server.call<WorkflowDetail>("GET", "/workflows/pay")).run_window;
    await server.deploy("pay", text("old"));
    await page.goto("/workflows/pay/editor");
    await retype(page, text("old", { ...hours, time_zone: "Asia/Tokyo" }));
    await server.call("PUT", "/workflows/pay/run-window", closed);
    await server.submit("pay");
    await page.reload();
    await button(page, "Save draft").click();
    await expect(dialog).toContainText("applies at once");
    await expect(dialog).toContainText("1 held run may start now");
    await expect(dialog).toContainText("Saving undoes their change");
    expect(await live()).toMatchObject({ time_zone: "UTC" });
    await confirm(page, "Save and change it");
    expect(await live()).toMatchObject({ time_zone: "Asia/Tokyo" });

    await retype(page, saying("old"));
    await button(page, "Save draft").click();
    await confirm(page, "Save and remove it");
    expect(await live()).toBeNull();
  });
});

test("Deploy and the versions name the files that change", async ({ page, server }) => {
  async function save(contents: Record<string, string>, deploy: boolean) {
    const files = [];
    for (const [path, text] of Object.entries(contents))
      files.push({
        path,
        size: text.length,
        ...(await server.call<object>("POST", "/contents", text)),
      });
    const { bundle } = await server.call<{ bundle: string }>("POST", "/bundles", { files });
    const text = `files: [lib/]\n${saying("same")}`;
    await server.call("PUT", `/workflows/pay?bundle=${bundle}&deploy=${deploy}`, text);
  }
  await save({ "lib/kept": "a", "lib/pay.sh": "b", "lib/old": "c" }, true);
  await save({ "lib/kept": "a", "lib/pay.sh": "d", "lib/rates": "e" }, false);
  const changes = [/Changed file.*lib\/pay.sh/, /New file.*lib\/rates/, /Removed file.*lib\/old/];
  const listed = { name: "Files that change" };
  await page.goto("/workflows/pay/versions");
  await button(page, "Deploy").click();
  await expect(page.getByRole("dialog").getByRole("list", listed).getByRole("listitem")).toHaveText(
    changes,
  );
  await expectAccessible(page);
  await confirm(page, "Deploy");
  await expect(page.getByText("From version 1 to version 2")).toBeVisible();
  await expect(page.getByRole("list", listed).getByRole("listitem")).toHaveText(changes);
});
