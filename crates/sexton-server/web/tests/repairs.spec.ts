import { expect } from "@playwright/test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { RunDetail } from "@/api/types";
import { button, confirm, expectAccessible, field, region, test, type Server } from "./harness";

const payments = (server: Server, word = "sent") => `
inputs: { amount: { type: integer, default: 5 } }
policy: { retries: 0, step_attempts: 1 }
steps:
  - { id: load, run: "echo load >> ${server.folder}/ledger" }
  - { id: pay, retry: false, run: "echo pay >> ${server.folder}/ledger; echo Bank said NO; exit 1" }
  - { id: tell, run: "echo ${word} $REF", env: { REF: "{{ steps.pay.output.ref }}" } }`;
const ledger = (server: Server) => readFileSync(join(server.folder, "ledger"), "utf8");

test.beforeEach(async ({ server }) => {
  await server.deploy("payments", payments(server));
  await server.reaches(await server.submit("payments", { amount: 7 }), "failed");
});

test("a step with retry: false is repeated only when it is ticked", async ({ page, server }) => {
  await page.goto("/runs/1");
  await button(page, "Repair…").click();
  await button(page, "Start the repair").click();
  await expect(page.getByRole("dialog").getByRole("alert")).toContainText("run 1 has begun it");
  await expectAccessible(page);
  expect(ledger(server)).toBe("load\npay\n");

  await field(page, "Repeat pay").check();
  await field(page, "Execute").selectOption("load");
  await confirm(page, "Start the repair");
  await expect(page).toHaveURL("/runs/2");
  await server.reaches(2, "failed");
  expect(ledger(server)).toBe("load\npay\nload\npay\n");
  await button(page, "Repair…").click();
  await expect(field(page, "Repeat pay")).not.toBeChecked();
});

test("a repair marks a step as done, on main and with other inputs", async ({ page, server }) => {
  await server.deploy("payments", payments(server, "told"));
  await page.goto("/runs/1");
  await expect(page.getByText("Main is now version 2")).toBeVisible();
  await button(page, "Repair…").click();
  await field(page, "Version").selectOption({ label: "Main, version 2" });
  await field(page, "pay (failed)").check();
  await field(page, "Output of pay").fill('{"ref": "A17"}');
  await field(page, "Why").fill("The bank has it");
  await expect(field(page, "amount")).toHaveValue("7");
  await field(page, "amount").fill("9");
  await confirm(page, "Start the repair");
  await expect(region(page, "Logs")).toContainText("told A17");
  await expect(page.getByText("Marked as done by admin: The bank has it").first()).toBeVisible();
  expect(await server.call<RunDetail>("GET", "/runs/2")).toMatchObject({
    version: 2,
    inputs: { amount: 9 },
  });
  expect(ledger(server)).toBe("load\npay\n");

  await region(page, "Summary").getByRole("link", { name: "#1" }).click();
  await expect(page.getByText("It has been mended by run 2")).toBeVisible();
  await expect(region(page, "Summary").getByRole("link", { name: "#2" })).toBeVisible();

  await page.goto("/runs");
  await field(page, "Select run 1").check();
  await button(page, "Rerun 1").click();
  await confirm(page, "Rerun 1");
  await expect(page.getByText("Run 1 has been mended by run 2")).toBeVisible();
  expect(await server.runs()).toHaveLength(2);
});

test("logs are searched across runs", async ({ page, server }) => {
  await server.deploy("quiet", "steps: [{ run: 'echo all is well' }]");
  await server.reaches(await server.submit("quiet"), "succeeded");
  await page.goto("/runs");
  await field(page, "Search in logs").fill("said no");
  await expect(region(page, "Log lines")).toContainText("Found 1 line in 2 runs");
  await expectAccessible(page);
  await field(page, "Status").selectOption("succeeded");
  await expect(region(page, "Log lines")).toContainText("Found 0 lines in 1 run");
  await field(page, "Status").selectOption("");
  await server.reaches(await server.submit("payments"), "failed");
  await button(page, "Search again").click();
  await page.getByRole("link", { name: "payments #3" }).click();
  await expect(region(page, "Logs")).toContainText("Bank said NO");
});

test("a search of logs goes on to older runs, from a list by end too", async ({ page, server }) => {
  await server.deploy("loud", "steps: [{ run: 'seq -f \"%g said no\" 100' }]");
  await server.reaches(await server.submit("loud"), "succeeded");
  await page.goto("/runs?dates=ended&from=2020-01-01");
  await field(page, "Search in logs").fill("said no");
  const found = region(page, "Log lines");
  await expect(found).toContainText("Found 100 lines in the newest 1 run");
  await button(page, "Search older runs").click();
  await expect(found).toContainText("Found 101 lines in 2 runs");
  await expect(found.getByRole("row").last()).toContainText("Bank said NO");
  await expect(button(page, "Search older runs")).toBeHidden();

  await page.getByRole("link", { name: "Runs", exact: true }).click();
  await expect(region(page, "All runs")).toBeVisible();
  for (const filter of ["Search in logs", "From"])
    await expect(field(page, filter)).toHaveValue("");
});

test("a workflow charts its durations", async ({ page, server }) => {
  await server.deploy("slow", "steps: [{ id: nap, run: sleep 1 }, { id: blink, run: 'true' }]");
  await page.goto("/workflows/slow/durations");
  await expect(page.getByText("No run has ended yet")).toBeVisible();
  for (let runs = 0; runs < 2; runs++)
    await server.reaches(await server.submit("slow"), "succeeded");
  await expect(page.getByRole("figure", { name: "Durations of 2 runs" })).toContainText("blink");
  await expect(page.getByRole("row", { name: /^nap/ })).toContainText(/\d\.\d s/);
  await expectAccessible(page);
});
