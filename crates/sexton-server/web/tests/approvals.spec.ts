/** Requests for approval: what they show, who is offered an answer, and what an answer applies to. */

import { expect } from "@playwright/test";
import type { RunDetail, Schemas } from "@/api/types";
import { button, confirm, expectAccessible, field, region, signIn, test } from "./harness";

test("a step's request takes inputs and a comment", async ({ page, server }) => {
  const message = "pay <b>5</b> to `Smith`?";
  await server.deploy(
    "pay",
    `steps:
  - id: sign-off
    approval:
      message: ${message}
      inputs: { reference: { type: string }, cap: { type: integer, maximum: 9 }, urgent: { type: boolean } }`,
  );
  const run = await server.submit("pay");
  await page.goto("/runs");
  await expect(region(page, "Needs your decision")).toContainText(message);
  await button(page, "Approve…").click();
  await field(page, "reference").fill("007");
  await field(page, "cap").fill("10");
  await field(page, "Comment").fill("Checked twice");
  await field(page, "Comment").press("Enter");
  await button(page, "Approve").click();
  await expect(field(page, "cap")).toHaveAttribute("aria-invalid", "true");
  await expectAccessible(page);

  await page.goto(`/runs/${run}`);
  await expect(region(page, "Awaiting approval")).toContainText(/Since .*Gives up /);
  await button(page, "Approve…").click();
  await expect(field(page, "reference")).toHaveValue("007");
  await field(page, "cap").fill("9");
  await confirm(page, "Approve");
  await server.reaches(run, "succeeded");
  expect((await server.call<RunDetail>("GET", `/runs/${run}`)).executions[0]!.output).toMatchObject(
    {
      by: "admin",
      comment: "Checked twice",
      inputs: { reference: "007", cap: 9, urgent: false },
    },
  );
});

test("each item is answered on its own", async ({ page, server }) => {
  await server.deploy(
    "pay",
    `steps: [{ id: ask, for_each: [Ann, Bob, Cy], approval: "Pay {{ item }}?" }]`,
  );
  const run = await server.submit("pay");
  await page.goto("/runs");
  await button(page, "See all").click();
  const request = (name: string) => region(page, "Awaiting approval").getByRole("row", { name });
  await request("Pay Bob?").getByRole("button", { name: "Approve" }).click();
  await expect(region(page, "Items of ask").locator("tbody tr")).toHaveText([
    /AnnWaiting for approval/,
    /BobSucceeded/,
    /CyWaiting for approval/,
  ]);
  await expectAccessible(page);
  await request("Pay Cy?").getByRole("button", { name: "Answer with a comment" }).click();
  await field(page, "Comment").fill("Cy has left");
  await confirm(page, "Reject");
  await server.reaches(run, "rejected");
  await expect(page.getByText("Rejected by admin: Cy has left").first()).toBeVisible();
});

test("a late answer is not taken for the run's next request", async ({ page, server }) => {
  await server.deploy(
    "pay",
    "policy: { confirm: true }\nsteps: [{ approval: { message: 'Pay 999?', self: true } }]",
  );
  const run = await server.submit("pay");
  await page.goto("/runs");
  await button(page, "Answer with a comment").click();
  await field(page, "Comment").fill("Start it");
  await server.call("POST", `/runs/${run}/approve`);
  await expect(page.getByText("Pay 999?")).toBeAttached();
  const dialog = page.getByRole("dialog");
  await expect(dialog).not.toContainText("Pay 999?");
  await dialog.getByRole("button", { name: "Approve" }).click();
  await expect(dialog).toContainText("has been answered, or has expired");
  expect((await server.runs())[0]!.status).toBe("awaiting_approval");
});

for (const [kind, text] of Object.entries({
  confirm: `policy: { confirm: { by: [cfo, "group:treasury"] } }\nsteps: [{ run: "true" }]`,
  step: `steps: [{ approval: { by: [cfo, "group:treasury"] } }]`,
})) {
  test(`only the answers that would be taken are offered: ${kind}`, async ({ page, server }) => {
    await server.deploy("pay", text);
    const other = await server.submit("pay");
    await page.goto("/workflows/pay");
    await button(page, "Start a run").click();
    await confirm(page, "Start");
    const requests = region(page, "Awaiting approval");
    await expect(requests).toContainText("Only cfo or the group treasury may answer.");
    await expect(requests.getByRole("button")).toHaveCount(0);

    await page.goto("/settings/people");
    await button(page, "Edit").click();
    await field(page, "Groups").fill("Treasury");
    await confirm(page, "Save");
    await expect(region(page, "People")).toContainText("Treasury");

    await page.goto("/runs");
    const rows = region(page, "Needs your decision").locator("tbody tr");
    await expect(rows.last()).toContainText("asked for by admin, who may not approve it");
    await expect(rows.last().getByRole("button")).toHaveText(["Reject", ""]);
    await rows.first().getByRole("button", { name: "Answer with a comment" }).click();
    await field(page, "Comment").fill("Within budget");
    await confirm(page, "Approve");
    await server.reaches(other, "succeeded");
    await page.goto(`/runs/${other}`);
    await expect(page.getByRole("main")).toContainText("Within budget");

    await signIn(page, server, "viewer", "cfo");
    await page.goto("/runs");
    await expect(rows).toContainText(["Only cfo"]);
    await expect(rows.getByRole("button")).toHaveCount(0);
  });
}

test("a schedule's form keeps its approvers and its date", async ({ page, server }) => {
  await server.deploy("pay");
  const date = "{{ trigger.scheduled_for | previous_business_day | date }}";
  for (const approvers of [{ by: ["cfo", "group:treasury"], self: true }, {}]) {
    const body = { at: ["09:00"], timezone: "UTC", date, policy: { confirm: approvers } };
    const { id } = await server.call<{ id: string }>("POST", "/workflows/pay/triggers", body);
    const path = `/workflows/pay/triggers/${id}`;
    const saved = async () => (await server.call<Schemas["TriggerDetail"]>("GET", path)).definition;
    const save = async () => {
      await button(page, "Save schedule").click();
      await expect(region(page, "Settings")).toContainText("Confirm");
    };
    await page.goto(`${path}/edit`);
    await expect(field(page, "Date template")).toHaveValue(date);
    await page.getByRole("tab", { name: "Concurrency" }).click();
    const asks = field(page, "Each run waits for approval");
    await asks.click();
    await expect(field(page, "Who may answer")).toBeHidden();
    await asks.click();
    await field(page, "Parallel steps").fill("2");
    await save();
    expect((await saved()).date).toBe(date);
    expect((await saved()).policy).toEqual({ confirm: approvers, max_parallel_steps: 2 });

    await page.goto(`${path}/edit?tab=concurrency`);
    await field(page, "Who may answer").fill("ana");
    await save();
    expect((await saved()).policy).toEqual({
      confirm: { ...approvers, by: [...(approvers.by ?? []), "ana"] },
      max_parallel_steps: 2,
    });
  }
});
