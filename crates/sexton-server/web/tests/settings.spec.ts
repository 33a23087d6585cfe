import { expect } from "@playwright/test";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { button, confirm, field, region, test } from "./harness";

test("a target keeps its address through an edit, and gets a test", async ({ page }) => {
  const received: unknown[] = [];
  const slack = createServer((request, response) => {
    received.push(request.url);
    response.end("ok");
  });
  await once(slack.listen(0, "127.0.0.1").unref(), "listening");
  await page.goto("/settings/targets");
  await button(page, "Add a target").click();
  await field(page, "Name").fill("ops");
  await field(page, "Incoming webhook’s address").fill(
    `http://127.0.0.1:${(slack.address() as AddressInfo).port}/hook`,
  );
  await confirm(page, "Save");
  await button(page, "Edit").click();
  await confirm(page, "Save");
  await button(page, "Send a test").click();
  await expect(page.getByText("The test was delivered")).toBeVisible();
  expect(received).toEqual(["/hook"]);
  slack.close();
});

test("chats, a webhook’s body and Microsoft 365 mail are set in the form", async ({
  page,
  server,
}) => {
  const dialog = page.getByRole("dialog");
  const settings = async (name: string) =>
    (await server.call<{ items: { name: string }[] }>("GET", "/targets")).items.find(
      (it) => it.name === name,
    );
  async function add(kind: string, fields: Record<string, string>) {
    await button(page, "Add a target").click();
    await field(page, "Name").fill(kind.toLowerCase());
    await dialog.getByText(kind, { exact: true }).click();
    for (const [label, text] of Object.entries(fields)) await field(page, label).fill(text);
  }
  const url = `${server.url}/nowhere`;
  await page.goto("/settings/targets");
  for (const [kind, label] of [
    ["Teams", "Workflow’s address"],
    ["Discord", "Webhook’s address"],
  ] as const) {
    await add(kind, { [label]: url });
    await confirm(page, "Save");
    expect(await settings(kind.toLowerCase())).toMatchObject({
      kind: kind.toLowerCase(),
      hidden: ["url"],
    });
  }
  await add("Webhook", { Address: url, Body: '{"text": "{{ titel }}"}' });
  await dialog.getByRole("button", { name: "Save" }).click();
  await expect(field(page, "Body")).toHaveAttribute("aria-invalid", "true");
  await field(page, "Body").fill('{"text": "{{ title }}"}');
  await confirm(page, "Save");
  expect(await settings("webhook")).toMatchObject({
    settings: { body: '{"text": "{{ title }}"}' },
  });

  const mail = { kind: "email", host: "127.0.0.1", from: "a@example.com", to: "b@example.com" };
  await server.call("PUT", "/targets/mail", {
    ...mail,
    username: "a@example.com",
    password: "old",
  });
  await page.reload();
  await page
    .getByRole("row", { name: /b@example.com/ })
    .getByRole("button", { name: "Edit" })
    .click();
  await dialog.getByText("Microsoft 365 (OAuth)").click();
  await field(page, "Directory (tenant) ID").fill("example.com");
  await field(page, "Application (client) ID").fill("app");
  await field(page, "Client secret").fill("new");
  await confirm(page, "Save");
  expect(await settings("mail")).toMatchObject({
    hidden: ["client_secret"],
    settings: { tenant: "example.com", client_id: "app" },
  });
});

test("a queued message is listed until it has arrived", async ({ page, server }) => {
  let release = () => {};
  const released = new Promise<void>((resolve) => (release = resolve));
  const slow = createServer((_, response) => void released.then(() => response.end("ok")));
  await once(slow.listen(0, "127.0.0.1").unref(), "listening");
  const url = `http://127.0.0.1:${(slow.address() as AddressInfo).port}/hook`;
  await server.call("PUT", "/targets/ops", { kind: "slack", url });
  await server.call("PUT", "/targets/ops/default");
  await server.deploy("payroll", "steps: [{ run: 'false' }]");
  await server.submit("payroll");
  await page.goto("/settings/targets");
  const messages = region(page, "Undelivered messages");
  await expect(messages.getByRole("row", { name: /payroll failed/ })).toContainText(/queued/i);
  await expect(messages.getByRole("button", { name: /Try/ })).toHaveCount(0);
  release();
  await expect(messages).toContainText("No message is waiting");
  slow.close();
});

test("each kind of setting is added", async ({ page }) => {
  const forms: [tab: string, noun: string, fields: Record<string, string>, shown: string][] = [
    [
      "calendars?kind=custom",
      "a calendar",
      { Name: "plant", Dates: "2040-07-05 Summer break" },
      "plant",
    ],
    [
      "calendars",
      "a closure",
      { Why: "Storm", Day: "2040-03-05", "Closes early at": "13:00" },
      "from 13:00",
    ],
    [
      "models",
      "a provider",
      { Name: "local", Address: "http://127.0.0.1:9/v1" },
      "http://127.0.0.1:9/v1",
    ],
    [
      "models",
      "a price",
      { Model: "tiny", "A million input tokens": "0.123", "A million output tokens": "1" },
      "$0.123",
    ],
    ["allowances", "an allowance", { Cost: "250" }, "of $250.00"],
    ["secrets", "a secret", { Name: "REPORT_TOKEN", Value: "hush" }, "REPORT_TOKEN"],
  ];
  for (const [tab, noun, fields, shown] of forms) {
    await page.goto(`/settings/${tab}`);
    await button(page, `Add ${noun}`).click();
    if (noun === "a price") await field(page, "Provider").selectOption("local");
    for (const [label, value] of Object.entries(fields)) await field(page, label).fill(value);
    await confirm(page, "Save");
    await expect(page.getByRole("main")).toContainText(shown);
  }
});

test("a calendar import asks for a division, and lists the lines that it left out", async ({
  page,
}) => {
  const events = [{ title: "Holiday", date: "2040-01-02" }];
  await page.goto("/settings/calendars?kind=custom");
  await button(page, "Add a calendar").click();
  await field(page, "Name").fill("uk");
  await field(page, "Dates").fill(JSON.stringify({ wales: { events }, scotland: { events } }));
  await button(page, "Save").click();
  await expect(field(page, "Division")).toHaveAccessibleDescription(/wales, scotland; choose one/);
  await expect(page.getByRole("dialog")).not.toContainText("--division");
  await field(page, "Division").fill("scotland");
  await confirm(page, "Save");

  await button(page, "Edit").click();
  await field(page, "Dates").fill("Date,Name\n2040-07-05,Summer break\n\nPrinted by HR\n");
  await confirm(page, "Save");
  await expect(page.getByRole("alert")).toContainText("Line 4: Printed by HR is left out");
});

test("a new token is shown once, and works", async ({ page, server }) => {
  await page.goto("/settings/tokens");
  await button(page, "Add a token").click();
  await field(page, "Name").fill("ci");
  await button(page, "Create").click();
  const token = await page.getByRole("dialog").locator("code").innerText();
  const me = await fetch(`${server.url}/api/v1/me`, {
    headers: { Authorization: `Bearer ${token}` },
  });
  expect(await me.json()).toMatchObject({ role: "viewer", kind: "token" });
});
