/** What is typed into a form is neither altered nor lost. */

import { expect, type Page } from "@playwright/test";
import type { Got, Schemas } from "@/api/types";
import { button, confirm, expectAccessible, field, region, signOut, test } from "./harness";

const STEPS = "steps: [{ run: 'true' }]";
const BIG = "1234567890123456789";

const tab = (page: Page, name: string) => page.getByRole("tab", { name }).click();
const storage = (page: Page) => page.evaluate(() => JSON.stringify([localStorage, sessionStorage]));

async function retype(page: Page, label: string, text: string) {
  await field(page, label).clear();
  await field(page, label).pressSequentially(text);
}

test("a schedule's numbers and lengths of time are saved as typed", async ({ page, server }) => {
  await server.deploy("report");
  await page.goto("/new-automation?workflow=report");
  await tab(page, "Guardrails");
  await retype(page, "Cost", "1,000.50");
  await retype(page, "Input tokens", "2.5");
  await tab(page, "Resilience");
  await field(page, "Unit of for the whole run").selectOption("hours");
  await retype(page, "For the whole run", "1.5");
  await expect(field(page, "For the whole run")).toHaveValue("1.5");
  await retype(page, "For one try of a step", "0,5");
  await field(page, "Unit of for one try of a step").selectOption("days");

  // The text that is not a whole number blocks the save, even from another tab of the form.
  await button(page, "Save schedule").click();
  await expect(page.getByRole("alert")).toContainText("input tokens: Expected a whole number");
  await tab(page, "Guardrails");
  await expect(field(page, "Input tokens")).toHaveValue("2.5");
  await retype(page, "Input tokens", "25 000");
  await button(page, "Save schedule").click();
  await expect(region(page, "Settings")).toBeVisible();
  const saved = await server.call<Schemas["TriggerDetail"]>("GET", new URL(page.url()).pathname);
  expect(saved.definition.policy).toEqual({
    budget: { cost: 1000.5, input_tokens: 25_000 },
    timeout: "1h 30m",
    step_timeout: "12h",
  });
});

test("a number that could be misread is refused", async ({ page, server }) => {
  await page.goto("/settings/allowances");
  await button(page, "Add an allowance").click();
  for (const [text, why] of [
    ["1,250", /could be 1250 or 1\.25/],
    ["1.2.3", /Expected a number/],
    ["1,00,0", /Expected a number/],
    ["0.12345678901234567891", /more digits/],
    ["99999999999999999999", /too large/],
  ] as const) {
    await retype(page, "Cost", text);
    await button(page, "Save").click();
    await expect(field(page, "Cost")).toHaveAccessibleDescription(why);
    await expect(field(page, "Cost")).toHaveValue(text);
  }
  await retype(page, "Cost", "1.250,75");
  await confirm(page, "Save");
  expect((await server.call<Got<"/allowances">>("GET", "/allowances")).items).toMatchObject([
    { cost: 1250.75 },
  ]);
});

test("a run gets its inputs as typed, and its page shows every digit", async ({ page, server }) => {
  await server.deploy(
    "pay",
    `inputs:
  account: { type: integer }
  names: { type: array, items: { type: string } }
  extra: { type: object }
${STEPS}`,
  );
  await page.goto("/workflows/pay");
  await button(page, "Start a run").click();
  await retype(page, "account", BIG);
  for (const name of ["Smith, John", "smith, john"]) {
    await field(page, "names").pressSequentially(name);
    await page.keyboard.press("Enter");
  }
  await field(page, "extra").fill(`{"id": -${BIG}}`);
  await confirm(page, "Start");
  const shown = await region(page, "Inputs and outputs").locator("pre").first().innerText();
  expect(shown.replace(/\n */g, "")).toBe(
    `{"account": ${BIG},"names": ["Smith, John","smith, john"],"extra": {"id": -${BIG}}}`,
  );
});

test("a big integer survives an edit of its schedule", async ({ page, server }) => {
  await server.deploy("pay", `inputs: { account: { type: integer } }\n${STEPS}`);
  await server.call(
    "PUT",
    "/workflows/pay/triggers/a",
    `{ at: "09:00", inputs: { account: ${BIG} } }`,
  );
  await page.goto("/workflows/pay/triggers/a/edit");
  await expect(field(page, "account")).toHaveValue(BIG);
  await field(page, "Name").fill("Morning");
  await button(page, "Save schedule").click();
  await expect(region(page, "Settings")).toContainText(`Inputs: account${BIG}`);
});

test("a project that is typed but not picked is not dropped", async ({ page, server }) => {
  await server.deploy("pay", `project: finance\n${STEPS}`);
  await page.goto("/settings/secrets");
  const add = async (name: string, project: string) => {
    await button(page, "Add a secret").click();
    await field(page, "Name").fill(name);
    await field(page, "Project").pressSequentially(project);
    await expect(page.getByRole("option").first()).toBeVisible();
    await field(page, "Value").fill("hush");
  };
  await add("WHOLE", "Finance");
  await confirm(page, "Save");

  await add("PART", "fin");
  await button(page, "Save").click();
  await expect(field(page, "Project")).toHaveAccessibleDescription(/Choose from the list/);
  await expect(field(page, "Project")).toHaveValue("fin");
  await field(page, "Project").click();
  await page.getByRole("option", { name: "fin (a project with no workflows yet)" }).click();
  await confirm(page, "Save");
  expect((await server.call<Got<"/secrets">>("GET", "/secrets")).items).toMatchObject([
    { name: "PART", project: "fin" },
    { name: "WHOLE", project: "finance" },
  ]);
});

test("Enter does not save a half-made schedule", async ({ page, server }) => {
  await server.deploy("report");
  await page.goto("/new-automation?workflow=report");
  await field(page, "Name").press("Enter");
  await field(page, "Do not run on").pressSequentially("Atlantis");
  await page.keyboard.press("Enter");
  await button(page, "Save schedule").click();
  await expect(field(page, "Do not run on")).toHaveValue("Atlantis");
  await expect(page.getByText("Choose from the list, or clear this text.")).toBeVisible();
  await retype(page, "Do not run on", "Finland public");
  await page.keyboard.press("Enter");
  await page.keyboard.press("Enter");
  await expect(region(page, "Preview")).toContainText("Finland");
  expect((await server.call<Got<"/triggers">>("GET", "/triggers")).items).toEqual([]);
});

test.describe("an imported file", () => {
  const choose = (page: Page, buffer: Buffer) =>
    page
      .locator("[type=file]")
      .last()
      .setInputFiles({ name: "days.txt", mimeType: "text/plain", buffer });
  const utf16 = (text: string) => Buffer.from(`\ufeff${text}`, "utf16le");

  test("is refused in an old encoding, and read in UTF-16", async ({ page, server }) => {
    const days = "2040-01-02 New Year\n2040-12-25 Joulupäivä\n";
    await page.goto("/settings/calendars?kind=custom");
    await button(page, "Add a calendar").click();
    await field(page, "Name").fill("plant");
    await choose(page, Buffer.from(days, "latin1"));
    await button(page, "Save").click();
    await expect(page.getByRole("alert")).toContainText("Line 2: this is not UTF-8 text");
    await choose(page, utf16(days));
    await confirm(page, "Save");
    const saved = await server.call<Got<"/calendars/{name}">>("GET", "/calendars/plant?year=2040");
    expect(saved.days[1]).toMatchObject({ name: "Joulupäivä" });

    const workflow = `${STEPS}\ndescription: Joulupäivä\n`;
    await page.goto("/new-workflow");
    await expect(button(page, "Import a file")).toBeVisible();
    await choose(page, Buffer.from(workflow, "latin1"));
    await expect(page.getByText("Line 2 of days.txt is not UTF-8 text")).toBeVisible();
    await choose(page, utf16(workflow));
    await expect(page.getByRole("main")).toContainText("Joulupäivä");
  });

  test("keeps its own time zone, unless another is chosen", async ({ page, server }) => {
    // The evening of 3 July in New York is 4 July in the browser's Helsinki.
    const lines = ["BEGIN:VCALENDAR", "X-WR-TIMEZONE:America/New_York", "BEGIN:VEVENT"];
    lines.push("DTSTART:20400704T010000Z", "SUMMARY:Stocktaking", "END:VEVENT", "END:VCALENDAR");
    const file = Buffer.from(lines.join("\r\n"));
    const days = async () =>
      (await server.call<Got<"/calendars/{name}">>("GET", "/calendars/plant?year=2040")).days;
    await page.goto("/settings/calendars?kind=custom");
    await button(page, "Add a calendar").click();
    await field(page, "Name").fill("plant");
    await choose(page, file);
    await confirm(page, "Save");
    expect(await days()).toMatchObject([{ date: "2040-07-03" }]);

    await button(page, "Edit").click();
    await choose(page, file);
    await field(page, "Time zone").fill("Tokyo");
    await page.getByRole("option", { name: "Asia/Tokyo" }).click();
    await confirm(page, "Save");
    expect(await days()).toMatchObject([{ date: "2040-07-04" }]);
  });
});

test("a target and a secret are added without leaving the form", async ({ page, server }) => {
  await server.deploy("deploy");
  await page.goto("/new-automation?workflow=deploy&kind=webhook");
  const dialog = page.getByRole("dialog");
  await field(page, "Name").fill("From CI");
  await field(page, "Secret").fill("CI_HOOK");
  await page.keyboard.press("Escape");
  await button(page, "Add a secret").click();
  await expect(dialog.getByLabel("Name")).toHaveValue("CI_HOOK");
  await field(page, "Value").fill("hush-hush");
  await expectAccessible(page);
  await confirm(page, "Save");
  await field(page, "Senders prove it with").selectOption("A bearer token");

  await tab(page, "Guardrails");
  await button(page, "Add a target").click();
  await dialog.getByLabel("Name").fill("ops");
  await field(page, "Incoming webhook’s address").fill(`${server.url}/hush-hush`);
  expect(await storage(page)).not.toContain("hush-hush");
  await page.keyboard.press("Enter");
  await expect(dialog).toBeHidden();
  await button(page, "Save webhook").click();
  await expect(page.getByRole("heading", { name: "From CI" })).toBeVisible();
  const saved = await server.call<Schemas["TriggerDetail"]>("GET", new URL(page.url()).pathname);
  expect(saved.definition).toMatchObject({ secret: "CI_HOOK", policy: { alert: ["ops"] } });
});

test("a dialog's unsaved work comes back, without its secrets", async ({ page, context }) => {
  await page.goto("/settings/targets");
  await button(page, "Add a target").click();
  await field(page, "Name").fill("mail");
  await page.getByText("Email", { exact: true }).click();
  await field(page, "Port").fill("58x");
  const password = page.getByRole("textbox", { name: "Password" });
  await password.fill("hush-hush");
  expect(await storage(page)).toContain("mail");
  expect(await storage(page)).not.toContain("hush-hush");

  const other = await context.newPage();
  await other.goto("/settings/targets");
  await button(other, "Add a target").click();
  await expect(field(other, "Name")).toHaveValue("mail");
  await field(other, "Name").fill("other");
  await other.close();

  // Each tab keeps its own work.
  await page.reload();
  await button(page, "Add a target").click();
  await expect(page.getByRole("dialog")).toContainText("Your unsaved changes");
  await expect(field(page, "Name")).toHaveValue("mail");
  await expect(field(page, "Port")).toHaveValue("58x");
  await expect(password).toHaveValue("");
  await confirm(page, "Cancel");
  expect(await storage(page)).not.toContain("draft:");

  await button(page, "Add a target").click();
  await field(page, "Name").fill("left behind");
  await page.keyboard.press("Escape");
  expect(await storage(page)).toContain("left behind");
  await signOut(page, "admin Admin");
  expect(await storage(page)).not.toContain("draft:");
});

test("a half-typed date is not dropped when another tab is opened", async ({ page, server }) => {
  await server.deploy("report");
  await page.goto("/new-automation?workflow=report");
  await field(page, "Last day").press("5");
  await tab(page, "Guardrails");
  await button(page, "Save schedule").click();
  await expect(page.getByRole("alert")).toContainText("Finish this date");
  await tab(page, "Cadence");
  await field(page, "Last day").focus();
  await field(page, "Name").focus();
  await button(page, "Save schedule").click();
  await expect(region(page, "Settings")).toBeVisible();
});
