import { expect } from "@playwright/test";
import { button, confirm, expectAccessible, field, PASSWORD, signIn, test } from "./harness";
import { retype } from "./yaml";

const plain = (project: string) => `project: ${project}\nsteps: [{ run: "true" }]\n`;

test.describe("an admin", () => {
  test.use({ role: "admin" });

  test("gives a token a role in a project, and the project a folder", async ({ page, server }) => {
    await server.call("PUT", "/workflows/close?deploy=true", plain("finance"));
    await page.goto("/settings/tokens");
    await button(page, "Add a token").click();
    await field(page, "Name").fill("ci");
    await field(page, "Role").selectOption("none");
    await field(page, "Add a grant").fill("fin");
    await page.getByRole("option", { name: "finance" }).click();
    await field(page, "In finance").selectOption("editor");
    await button(page, "Create").click();
    await expect(page.getByRole("cell", { name: "Editor in finance" })).toBeAttached();

    await page.goto("/settings/projects");
    await button(page, "Edit").click();
    await field(page, "They may also read").fill("/srv/in");
    await page.keyboard.press("Enter");
    await button(page, "Save").click();
    await expect(page.getByText("Also read /srv/in")).toBeVisible();
    await button(page, "Grants").click();
    await expect(page.getByRole("row", { name: "token:ci Editor" })).toBeVisible();
    await expectAccessible(page);
    await button(page, "Add a grant").click();
    await field(page, "Who").fill("token:ci");
    await button(page, "Save").click();
    await expect(page.getByText("They already have a grant here.")).toBeVisible();
    await button(page, "Cancel").click();
    await button(page, "Remove").click();
    await page.getByRole("dialog").last().getByRole("button", { name: "Remove" }).click();
    await expect(page.getByText("No grants")).toBeVisible();
  });

  test("is not offered to resume a project while only the installation is paused", async ({
    page,
    server,
  }) => {
    await server.deploy("close", plain("finance"));
    await server.call("POST", "/pause");
    for (const path of ["/settings/projects", "/workflows?project=finance"]) {
      await page.goto(path);
      await expect(button(page, "Pause")).toBeVisible();
      await expect(button(page, "Resume")).toHaveCount(0);
    }
  });

  test("is asked before a save moves a workflow", async ({ page, server }) => {
    await server.deploy("close", plain("finance"));
    await page.goto("/workflows/close/editor");
    await retype(page, plain("hr"));
    await button(page, "Save draft").click();
    await expect(page.getByRole("dialog")).toContainText(
      "It leaves finance when this draft is deployed",
    );
    await confirm(page, "Save and move it");
    await button(page, "Deploy").click();
    await confirm(page, "Deploy");
    expect(await server.call("GET", "/workflows/close")).toMatchObject({ project: "hr" });
  });
});

test.describe("somebody who has only grants", () => {
  test.use({ role: null });

  test("unpauses only the projects that they operate", async ({ page, server }) => {
    for (const project of ["ai", "finance"]) {
      await server.deploy(`${project}-job`, plain(project));
      await server.call("POST", `/workflows/${project}-job/pause`);
    }
    await signIn(page, server, "viewer", "ops");
    await server.call("PUT", "/projects/finance/grants/ops", { role: "operator" });
    await page.goto("/runs");
    await button(page, "Unpause all").click();
    await expect(page.getByRole("dialog").getByRole("listitem")).toHaveText([/^finance-job/]);
    await confirm(page, "Unpause all");
    expect(await server.call("GET", "/workflows?held=true")).toMatchObject({
      items: [{ name: "ai-job" }],
    });
  });

  test("gets the controls of each project's role, and no other project", async ({
    page,
    server,
  }) => {
    for (const project of ["ai", "finance", "hr"])
      await server.call("PUT", `/workflows/${project}-job?deploy=true`, plain(project));
    const grants = { ai: "editor", finance: "operator" };
    const { link } = await server.call<{ link: { url: string } }>("POST", "/people", {
      name: "ops",
      grants,
    });
    await page.goto(link.url);
    await field(page, "New password").fill(PASSWORD);
    await button(page, "Continue").click();
    await expect(button(page, "ops Editor in ai, operator in finance")).toBeVisible();

    await page.goto("/workflows");
    await expect(page.locator("tbody tr")).toHaveCount(2);
    await page.goto("/workflows/finance-job");
    await expect(button(page, "Start a run")).toBeVisible();
    await expect(button(page, "Fork")).toHaveCount(0);
    await page.goto("/new-workflow");
    await button(page, "Create").click();
    await expect(page.getByText("Confined")).toBeVisible();

    await page.goto("/settings");
    const tabs = page.getByRole("navigation", { name: "Settings" }).getByRole("link");
    await expect(tabs.filter({ hasText: /People|Nodes|Tokens/ })).toHaveCount(0);
    await expect(tabs.filter({ hasText: "Projects" })).toBeVisible();
    for (const tab of await tabs.all()) {
      await tab.click();
      await expect(page.locator("main [aria-busy]")).toHaveCount(0);
      await expect(page.getByRole("alert")).toHaveCount(0);
      await expect(page.getByRole("button", { name: /^Add / })).toHaveCount(0);
    }
  });
});
