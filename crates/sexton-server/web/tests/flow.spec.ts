/** A run's page: items, waits, children, `finally`, outputs and artifacts. And a run's date. */

import { expect, type Page } from "@playwright/test";
import { readFileSync } from "node:fs";
import type { Run } from "@/api/types";
import { button, confirm, expectAccessible, field, region, test } from "./harness";

const node = (page: Page, id: string) => page.locator(`.react-flow__node[data-id="${id}"]`);

test("items have their own status, tries, output and log", async ({ page, server }) => {
  await server.deploy(
    "batch",
    `steps:
  - id: load
    for_each: [good, "<b>bad</b>", slow]
    attempts: 2
    env: { ITEM: "{{ item }}" }
    run: |
      printf 'loading %s' "$ITEM"
      case $ITEM in *bad*) exit 3;; slow) ${server.hold()};; esac
      echo '{"rows": 1234567890123456789}' > $SEXTON_OUTPUT
  - { id: report, run: "true" }`,
  );
  await page.goto(`/runs/${await server.submit("batch")}`);
  const items = region(page, "Items of load");
  const rows = items.locator("tbody tr");
  await expect(items).toContainText(/3 items1 done1 failed1 active0 pending/);
  await expect(rows).toHaveText([/0 goodSucceeded/, /1 <b>bad<\/b>Failed/, /2 slowRunning/]);
  await expect(node(page, "load")).toContainText("1 of 3 done");
  // Lines without an end are not joined across items.
  await expect(page.getByRole("log")).toContainText("load[2]loading slow");
  await expectAccessible(page);
  for (const [group, text] of Object.entries({ done: /good/, active: /slow/, failed: /bad/ })) {
    await items.getByRole("combobox").selectOption(group);
    await expect(rows).toHaveText([text]);
  }

  await items.getByRole("button", { name: "bad" }).click();
  await page.reload();
  const dialog = page.getByRole("dialog", { name: "Item 1 of load" });
  await expect(dialog.getByText("Failed", { exact: true })).toHaveCount(3);
  await expect(dialog.getByRole("log").getByText("loading <b>bad</b>")).toHaveCount(2);
  await expect(dialog).not.toContainText("good");
  await expectAccessible(page);
  await page.keyboard.press("Escape");

  server.release();
  await expect(node(page, "report")).toContainText("Not run");
  await items.getByRole("combobox").selectOption("done");
  await items.getByRole("button", { name: "slow" }).click();
  await expect(page.getByRole("dialog")).toContainText('"rows": 1234567890123456789');
});

test("a long list of items is read a page at a time", async ({ page, server }) => {
  await server.deploy(
    "many",
    `steps: [{ id: nap, for_each: "{{ range(250) | list }}", max_parallel: 250, wait: { for: 1h } }]`,
  );
  const asked: string[] = [];
  page.on("request", (request) => request.url().includes("/items") && asked.push(request.url()));
  await page.goto(`/runs/${await server.submit("many")}`);
  const rows = region(page, "Items of nap").locator("tbody tr");
  await expect(region(page, "Items of nap")).toContainText("250 active");
  await expect(rows).toHaveCount(10);
  await expect(rows.first()).toContainText(/^0 0Waiting for its timerSince .*Until /);
  await button(page, "Next").click();
  await expect(rows.first()).toContainText("10 10");
  await button(page, "Previous").click();
  await expect(rows.first()).toContainText(/^0 0/);
  await field(page, "Begin at item").fill("248");
  await expect(rows).toHaveText([/^248 /, /^249 /]);
  await field(page, "Begin at item").fill("250");
  await expect(page.getByText("From 0 to 249.")).toBeVisible();
  expect(new Set(asked.map((url) => new URL(url).searchParams.get("limit")))).toEqual(
    new Set(["10"]),
  );
});

test("a run says what it waits for, and why it stopped", async ({ page, server }) => {
  await server.deploy(
    "eod",
    `steps:
  - { id: arrived, wait: { file: "${server.folder}/go", stable: 0s }, timeout: 2h }
  - { id: halt, stop: "no \`account\` has <i>changed</i>" }
  - { id: load, run: "true" }`,
  );
  const run = await server.submit("eod");
  await page.goto("/runs");
  await expect(page.getByRole("row", { name: `eod #${run}` })).toContainText("Running Waiting");
  await page.getByRole("link", { name: `eod #${run}` }).click();
  await expect(region(page, "Waiting")).toContainText(
    /arriveda file.*Since .*Gives up .*in [12] h/,
  );
  await expect(node(page, "arrived")).toContainText("Waiting");
  await expectAccessible(page);
  server.release();
  await expect(page.getByText("A step stopped it: no `account` has <i>changed</i>")).toBeVisible();
  await expect(page.getByRole("main")).toContainText("Skipped Stopped");
  await expect(node(page, "load")).toContainText("Not run");
  await expect(region(page, "Waiting")).toBeHidden();
  await expect(page.getByRole("button", { name: /Rerun/ })).toHaveText(["Rerun"]);
});

test("parents and children link to each other, and outputs are shown", async ({ page, server }) => {
  await server.deploy(
    "child",
    `inputs: { n: { type: integer } }
steps: [{ run: "${server.hold()}" }]
outputs: { twice: "{{ inputs.n * 2 }}" }`,
  );
  await server.deploy(
    "parent",
    `steps:
  - { id: one, workflow: { name: child, inputs: { n: 21 } } }
  - { id: each, for_each: [4], workflow: { name: child, inputs: { n: "{{ item }}" } } }`,
  );
  const run = await server.submit("parent");
  const back = region(page, "Summary").getByRole("link", { name: `parent #${run}` });
  await page.goto(`/runs/${run}`);
  await region(page, "Waiting")
    .getByRole("link", { name: /run \d+ of child/ })
    .click();
  await expect(back).toBeVisible();
  server.release();
  await expect(region(page, "The workflow’s outputs")).toContainText('"twice": 42');
  await expect(page.getByRole("main")).not.toContainText("(outputs)");
  await server.reaches(run, "succeeded");
  await back.click();
  await expect(region(page, "Summary")).toContainText(/Children#\d+/);
  await region(page, "Items of each").getByRole("link").click();
  await expect(region(page, "The workflow’s outputs")).toContainText('"twice": 8');
  await expect(back).toBeVisible();
});

test("finally steps stand apart, and a second cancel stops them", async ({ page, server }) => {
  await server.deploy(
    "locked",
    `steps:
  - { id: nap, wait: { for: 1h } }
  - { id: ask, approval: Go? }
  - { id: each, for_each: [1], run: "true" }
finally: [{ id: unlock, run: "${server.hold()}" }]
outputs: { a: 1 }`,
  );
  const last = page.getByRole("group", { name: "Finally" });
  await page.goto("/workflows/locked");
  await expect(page.locator(".react-flow__node")).toHaveText([
    "napWait",
    "askApproval",
    "eachScript, for each item",
    "unlockScript",
  ]);
  await expect(last.locator(".react-flow__node")).toHaveText(["unlockScript"]);
  const run = await server.submit("locked");
  await page.goto(`/runs/${run}`);
  await expect(node(page, "nap")).toContainText("Waiting");
  await button(page, "Cancel run").click();
  await expect(page.getByRole("dialog")).toContainText("its finally steps still run");
  await confirm(page, "Cancel run");
  await expect(last).toContainText("Running");
  await expectAccessible(page);
  await button(page, "Stop the finally steps").click();
  await confirm(page, "Stop the finally steps");
  await server.reaches(run, "canceled");
});

test("artifacts are listed with their sizes, and downloaded", async ({ page, server }) => {
  await server.deploy(
    "keep",
    `steps:
  - id: write
    run: mkdir out; printf '<h1>paid</h1>' > 'out/50% a#ä?.html'; head -c 1536 /dev/zero > out/zero
    artifacts: [out/*]`,
  );
  await page.goto(`/runs/${await server.submit("keep")}`);
  const rows = region(page, "Artifacts").locator("tbody tr");
  await expect(rows).toHaveText(["out/50% a#ä?.htmlwrite13 bytes", "out/zerowrite1.5 KiB"]);
  const download = page.waitForEvent("download");
  await rows.first().getByRole("link").click();
  expect(readFileSync(await (await download).path(), "utf8")).toBe("<h1>paid</h1>");
});

test.describe("west of Greenwich", () => {
  test.use({ timezoneId: "America/Los_Angeles" });

  test("a run is started for a date, and found by it", async ({ page, server }) => {
    await server.deploy("books");
    await server.call<Run>("POST", "/workflows/books/runs", { date: "2024-03-04" });
    await page.goto("/workflows/books");
    await button(page, "Start a run").click();
    await field(page, "For the date").fill("2024-03-05");
    await confirm(page, "Start");
    await expect(region(page, "Summary")).toContainText("For the dateTue 5 Mar 2024");
    await page.goto("/runs");
    const rows = region(page, "All runs").locator("tbody tr");
    await expect(rows).toHaveCount(2);
    await field(page, "For").fill("2024-03-05");
    await expect(rows).toHaveText([/Tue 5 Mar 2024/]);
  });
});
